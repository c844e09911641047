// Keeps the Leaderboard tab equal to the address, and turns a click or a choice into a new address. The server renders each view whole.
import { addressed, goTo, rememberPlace, returnToPlace } from "./address.js";
import { textOf } from "./api.js";
import { UNREACHABLE, hasModifier } from "./controls.js";
import { drawPlots } from "./plots.js";
import { swap } from "./swap.js";

const POLL_MS = 4000;
const SLOW_MS = 250;
const SCROLL_REST_MS = 200;
const ON_ANY_BENCHMARK = ["q", "origin", "weights", "size", "cost", "year", "sort", "view"];
// These menus' defaults depend on other choices, so what they show goes into the address before those change.
const DEPENDENT_MENUS = "select:is([name=first], [name=second], [name=figures])";
const HEADINGS = [".jb-judge h2", ".jb-scroll:has(#jb-table)", "[aria-current]", "a"];
let board;
let latest = 0;
let busy = false;
let shownQuery = null;
let onArrival = null; // moves the focus and the scroll, once the addressed view is shown
let resting = null;
let unseen = false; // the latest step of the history was made here, and its view has not come yet

function viewQuery(address = addressed()) {
  const parameters = new URLSearchParams(address);
  ["tab", "submission", "__theme"].forEach((name) => parameters.delete(name));
  return parameters.toString();
}

async function show({ quietly = false } = {}) {
  const request = ++latest;
  const query = viewQuery();
  busy = true;
  if (!quietly) board.setAttribute("aria-busy", "true");
  const veil = setTimeout(() => request === latest && !quietly && board.classList.add("jb-slow"), SLOW_MS);
  const html = await fetch(`ui/board?${query}`, { signal: AbortSignal.timeout(60_000) }).then(textOf).catch(() => null);
  clearTimeout(veil);
  if (request !== latest) return;
  busy = false;
  board.removeAttribute("aria-busy");
  board.classList.remove("jb-slow");
  board.classList.toggle("jb-offline", html === null);
  // Another address's figures must not stand under this one's controls.
  const wasStale = board.classList.contains("jb-stale");
  board.classList.toggle("jb-stale", html === null && (wasStale || query !== shownQuery));
  if (html === null) return;
  swap(board, html, { ifChanged: quietly && !wasStale });
  shownQuery = query;
  unseen = false;
  board.toggleAttribute("data-has-back", Boolean(history.state?.stepsOnJudge));
  onArrival?.();
  onArrival = null;
  board.querySelectorAll(".jb-plot:not([data-drawn])").forEach((plot) => drawPlots(plot.parentNode));
}

async function upload(input) {
  const problem = input.closest("section").querySelector("[data-upload-problem]");
  const body = new FormData();
  body.append("file", input.files[0]);
  input.value = ""; // so that the same file, once mended, can be chosen again
  try {
    const reply = await (await fetch(input.dataset.upload, { method: "POST", body })).json();
    problem.textContent = reply.error ?? "";
    if (reply.error) return;
    const parameters = addressed();
    parameters.set("upload", reply.upload);
    goTo(parameters);
  } catch {
    problem.textContent = UNREACHABLE;
  }
}

const shownBenchmark = () => board.querySelector("[data-benchmark]")?.dataset.benchmark;
// The overview and Overall have no one benchmark, and each stands in for one here.
const isOnShownBenchmark = (parameters) =>
  ["overview", "overall"].includes(parameters.get("view"))
    ? Boolean(board.querySelector(`[data-${parameters.get("view")}]`))
    : parameters.get("benchmark") === shownBenchmark();
const isLeavingBenchmark = () => viewQuery() !== shownQuery && !isOnShownBenchmark(addressed());

// The page may still show an earlier address, so a step sets only the parameters that it names, and keeps the steps that are on their way.
// Gives the address with these values, or null if the first of them means nothing where the visitor is already going.
function addressWith(values) {
  const parameters = addressed();
  if (!isLeavingBenchmark()) {
    // Without its benchmark, an address that loses its last filter would be the overview's.
    if (shownBenchmark()) parameters.set("benchmark", shownBenchmark());
    if (board.querySelector("[data-overview]")) parameters.set("view", "overview");
    // Likewise, the set that Overall opened on stays while the visitor sorts it or opens a judge.
    const openedOn = !new URLSearchParams(shownQuery).has("benchmarks") && board.querySelector("[data-overall]")?.dataset.overall;
    if (openedOn && !parameters.has("benchmarks")) parameters.set("benchmarks", openedOn);
  } else if (!parameters.has("benchmark") || !ON_ANY_BENCHMARK.includes(values[0][0])) {
    return null;
  }
  for (const [name, value] of values) value ? parameters.set(name, value) : parameters.delete(name);
  return parameters;
}

// A link's `data-nav` lists the parameters that it sets. Without any, it is a whole address.
function addressOf(link) {
  const whole = new URL(link.href).searchParams;
  const leadsElsewhere = whole.has("judge") && (isLeavingBenchmark() || !isOnShownBenchmark(whole));
  if (!link.dataset.nav || leadsElsewhere) return whole;
  return addressWith(link.dataset.nav.split(" ").map((name) => [name, whole.get(name)]));
}

function follow(link) {
  const from = addressed().get("judge");
  if ("back" in link.dataset && history.state?.stepsOnJudge) return history.go(-history.state.stepsOnJudge);
  const parameters = addressOf(link);
  if (!parameters || viewQuery() === viewQuery(parameters)) return;
  // Back from a judge must not lead to a page that was asked for and never shown.
  const opensJudge = new URL(link.href).searchParams.has("judge");
  goTo(parameters, { replace: opensJudge && unseen && (Boolean(from) || isLeavingBenchmark()) });
  onArrival = () => focusAfter(link, from);
}

// The browser cannot go to a link's fragment by itself, since the view comes later.
const sectionOf = ({ hash }) => document.getElementById(hash.slice(1));

function focusAfter(link, formerJudge) {
  // A column's heading and a benchmark's name keep the focus.
  if (link.id && link.isConnected && !("top" in link.dataset)) return;
  const row = "back" in link.dataset && board.querySelector(`[data-row] a[href*="judge=${CSS.escape(formerJudge)}"]`);
  const place = row || document.getElementById(link.dataset.then);
  if (place) return moveTo(place, { block: "center" });
  if (sectionOf(link)) return moveTo(sectionOf(link));
  moveTo(HEADINGS.map((selector) => board.querySelector(selector)).find(Boolean));
  document.body.scrollIntoView(); // unlike scrollTo, this also scrolls a page that holds ours in a frame
}

function change(field) {
  // A blank between two values stays, so that each of a panel's menus keeps its own.
  const value = new FormData(field.form).getAll(field.name).join(",").replace(/,+$/, "");
  if (field.name === "benchmarks" && !value) {
    field.checked = true; // the last box stays ticked, even before the page that disables it has come
    return;
  }
  const parameters = addressWith([[field.name, field.type === "search" ? field.value : value]]);
  if (!parameters) return;
  for (const menu of board.querySelectorAll(DEPENDENT_MENUS)) {
    const dependsOnField = field.name === "metric" || menu.form === field.form;
    if (dependsOnField && !parameters.has(menu.name)) parameters.set(menu.name, menu.value);
  }
  if (!parameters.has("judge")) parameters.delete("page");
  // A search is one step of the history, however many keys it takes.
  const typing = field.type === "search" && field.name;
  goTo(parameters, { replace: Boolean(typing) && history.state?.typing === typing, state: { typing } });
}

function moveTo(target, scrolling = {}) {
  if (!target) return;
  if (!target.matches("a, input, [tabindex]")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView(scrolling);
}

function onClick(event) {
  const jump = event.target.closest("[data-jump]");
  if (jump) {
    event.preventDefault();
    return moveTo(document.getElementById(jump.dataset.jump), { behavior: "smooth" });
  }
  const row = !getSelection().toString() && !event.target.closest("button, [popover]") && event.target.closest("[data-row]");
  const link = event.target.closest("a") ?? (row ? row.querySelector("a") : null);
  if (!link?.matches("[data-nav]") || hasModifier(event)) return;
  event.preventDefault();
  link.focus({ preventScroll: true });
  follow(link);
}

function closeMenus(except) {
  board.querySelectorAll(".jb-menu[open]").forEach((menu) => menu.contains(except) || menu.removeAttribute("open"));
}

function savePlace() {
  clearTimeout(resting);
  if (!onArrival && board.offsetParent) rememberPlace(board);
}

function arrive() {
  unseen = false;
  clearTimeout(resting);
  onArrival = () => board.offsetParent && (!history.state?.place && sectionOf(location) ? moveTo(sectionOf(location)) : returnToPlace(board));
  show();
}

function refresh() {
  if (!busy && !document.hidden && board.offsetParent) show({ quietly: true });
}

export function startBoard(element) {
  board = element.querySelector("#jb-board");
  history.scrollRestoration = "manual";
  board.addEventListener("click", onClick);
  board.addEventListener("submit", (event) => event.preventDefault());
  board.addEventListener("input", ({ target }) => {
    if (target.dataset.upload && target.files.length) upload(target);
    if (target.form?.matches("[data-view-form]")) change(target);
  });
  document.addEventListener("click", ({ target }) => closeMenus(target));
  // A click on a menu's words may focus something that holds the whole board, which is no reason to close it.
  document.addEventListener("focusin", ({ target }) => target.contains(board) || closeMenus(target));
  board.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Escape") return;
    target.closest(".jb-menu")?.querySelector("summary").focus();
    closeMenus(null);
  });
  window.addEventListener("scroll", () => {
    clearTimeout(resting);
    resting = setTimeout(savePlace, SCROLL_REST_MS);
  });
  window.addEventListener("jb-leaving", savePlace);
  window.addEventListener("jb-address", () => {
    onArrival = null;
    unseen = true;
    show();
  });
  window.addEventListener("popstate", arrive);
  window.addEventListener("online", refresh);
  setInterval(refresh, POLL_MS);
  new IntersectionObserver(refresh).observe(board);
  arrive();
}
