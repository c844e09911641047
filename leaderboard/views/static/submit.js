// The Submit tab: shows the chosen way in, and the chosen benchmark's guide.

const wayIn = element.querySelector("#jb-submit");
const RETRY_MS = 3000;

function showChosen() {
  const chosen = (name) => wayIn.querySelector(`[name="${name}"]:checked`).value;
  wayIn.querySelectorAll("[data-way]").forEach((form) => (form.hidden = form.dataset.way !== chosen("way")));
  wayIn.querySelectorAll("[data-guide]").forEach((guide) => (guide.hidden = guide.dataset.guide !== chosen("benchmark")));
}

async function loadForms() {
  try {
    const response = await ask("ui/submit");
    if (!response.ok) throw new Error(response.statusText);
    wayIn.innerHTML = await response.text();
    wayIn.classList.remove("jb-offline");
    showChosen();
  } catch {
    wayIn.classList.add("jb-offline");
    setTimeout(loadForms, RETRY_MS);
  }
}

wayIn.addEventListener("change", showChosen);
wayIn.addEventListener("reset", () => setTimeout(showChosen)); // the event comes before the fields are reset
loadForms();
