// The Queue tab: the lists of submissions, or the page of the one in the address.
import { addressedSubmission, onAddressChange, setAddress } from "./address.js";
import { ask, collectLostReceipts, recall, remember, tokenOf } from "./api.js";
import { UNREACHABLE, create, hasModifier } from "./controls.js";
import { attempt, handleForms, showProblem } from "./forms.js";
import { parse, swap } from "./swap.js";

const POLL_MS = 1500;
const ROSTER_MS = 10_000; // its plan may name a thousand models, and seldom changes
let lists, submission, action, slots;
let latest = 0;
let loading = false;
let rosterAt = 0;

function update(slot, html) {
  // Swapping would drop the selection of someone who is copying from it.
  const copying = getSelection().toString() && slot.contains(getSelection().anchorNode);
  if (!copying || !html) swap(slot, html, { ifChanged: true });
}

function askAbout(path = "", options = {}) {
  const id = addressedSubmission();
  return ask(`ui/submissions/${encodeURIComponent(id)}${path}`, { token: tokenOf(id), ...options });
}

async function htmlOf(response) {
  if (response.status >= 500) throw new Error(response.statusText);
  return response.text();
}

// Each of these gives pairs of a slot and its HTML.
async function fetchLists() {
  const ids = Object.keys(recall("tokens")).slice(-200).join(",");
  const mine = await htmlOf(await ask(`ui/mine?ids=${ids}`));
  const all = await htmlOf(await fetch("ui/queue"));
  return [[lists.querySelector("#jb-mine"), mine], [lists.querySelector("#jb-all"), all]];
}

// Apart from the lists, so that they neither wait for it nor fail with it.
async function refreshRoster() {
  const slot = lists.querySelector("#jb-roster");
  if (!slot || lists.hidden || Date.now() - rosterAt < ROSTER_MS) return;
  rosterAt = Date.now();
  try {
    update(slot, await htmlOf(await ask("ui/roster")));
  } catch {
    rosterAt = 0;
  }
}

async function fetchSubmission() {
  const response = await askAbout();
  const html = await htmlOf(response);
  if (!response.ok) return slots.map((slot, at) => [slot, at ? "" : html]);
  const fresh = parse(html);
  return slots.map((slot) => [slot, fresh.querySelector(`[data-part="${slot.dataset.slot}"]`).innerHTML]);
}

function markOffline(offline) {
  [lists, submission].forEach((view) => view.classList.toggle("jb-offline", offline));
}

async function refresh() {
  const request = ++latest;
  loading = true;
  try {
    await collectLostReceipts();
    const parts = await (addressedSubmission() ? fetchSubmission() : fetchLists());
    if (request !== latest) return;
    parts.forEach(([slot, html]) => update(slot, html));
    markOffline(false);
  } catch {
    markOffline(true);
  } finally {
    if (request === latest) loading = false;
  }
}

function followAddress() {
  submission.hidden = !addressedSubmission();
  lists.hidden = !submission.hidden;
  rosterAt = 0; // an action on a submission may have changed the plan
  swap(action, "");
  slots.forEach((slot) => update(slot, ""));
  if (!submission.hidden) window.scrollTo(0, 0);
  refresh();
}

function closeAction() {
  swap(action, "");
  submission.querySelector(`[data-action="${action.dataset.opened}"]`)?.focus();
}

async function openAction(name) {
  action.dataset.opened = name;
  try {
    const html = await htmlOf(await askAbout(`/${name}`));
    swap(action, ""); // what was typed in another form must not carry over
    swap(action, html);
  } catch {
    showProblem(action, UNREACHABLE);
  }
  action.querySelector("h3")?.focus({ preventScroll: true });
  action.scrollIntoView({ block: "nearest" });
}

function saveReceipt() {
  const href = URL.createObjectURL(new Blob([`${submission.querySelector(".jb-receipt pre").textContent}\n`]));
  create("a", { href, download: `judgeboard-${addressedSubmission()}.txt` }).click();
}

function unlock(form) {
  const token = encodeURIComponent(form.elements.token.value.trim()); // a header cannot hold every character
  attempt(form, () => askAbout("", { token }), async (response) => {
    if (!parse(await response.text()).querySelector("[data-has-token]")) {
      return showProblem(form.querySelector("[data-problems]"), "That is not this submission's token. Copy it from the receipt.");
    }
    remember("tokens", addressedSubmission(), token);
    followAddress();
  });
}

function onClick(event) {
  const { target } = event;
  const link = target.closest("[data-submission]");
  if (link && !hasModifier(event)) {
    event.preventDefault();
    setAddress(link.dataset.submission);
  }
  if (target.matches("[data-action]")) openAction(target.dataset.action);
  if (target.matches("[data-close]")) closeAction();
  if (target.matches("[data-save]")) saveReceipt();
}

export function startQueue(element) {
  [lists, submission, action] = ["#jb-lists", "#jb-submission", "#jb-action"].map((id) => element.querySelector(id));
  slots = [...submission.querySelectorAll("[data-slot]")];
  handleForms(element);
  element.addEventListener("click", onClick);
  element.addEventListener("submit", ({ target: form }) => {
    if (form.matches("[data-unlock]")) unlock(form);
    if (form.dataset.post) attempt(form, () => askAbout(`/${form.dataset.post}`, { body: new FormData(form) }), followAddress);
  });
  function poll() {
    if (document.hidden || !element.offsetParent) return;
    if (!loading) refresh();
    refreshRoster();
  }
  onAddressChange(() => (addressedSubmission() || !submission.hidden) && followAddress());
  setInterval(poll, POLL_MS);
  new IntersectionObserver(poll).observe(element);
  followAddress();
}
