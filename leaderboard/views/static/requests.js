// Calls the site's routes. Tokens and the proof of sign-in travel in headers, never in an address.

const RENEW_MS = 300_000;
let signIn = { credential: "", at: 0 };

async function credential({ renew }) {
  if (!element.querySelector("[data-signs-in]")) return "";
  if (renew || Date.now() - signIn.at > RENEW_MS) {
    const response = await fetch("gradio_api/run/credential", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ data: [] }),
    });
    signIn = { credential: (await response.json()).data[0], at: Date.now() };
  }
  return signIn.credential;
}

async function ask(route, { token = "", key = "", body } = {}) {
  async function send(renew) {
    const headers = { "X-Sign-In": await credential({ renew }), "X-Receipt-Token": token, "Idempotency-Key": key };
    const given = Object.entries(headers).filter(([, value]) => value);
    return fetch(route, { method: body ? "POST" : "GET", headers: given, body });
  }
  const response = await send(false);
  return response.status === 401 ? send(true) : response; // a restart voids the credential
}
