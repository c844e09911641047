// Keeps the Leaderboard tab in step with the URL. The server renders each view; this swaps it in.
// Gradio runs this with `element` set to the tab's HTML component.

const board = element.querySelector("#jb-board");
const POLL_MS = 4000;
let latest = 0;
let shownTag = null;
let shownParts = new Map();
let busy = false;

function fill(target, nodes) {
  dropPlots(target);
  target.replaceChildren(...nodes);
  drawPlots(target);
}

function parse(html) {
  return Object.assign(document.createElement("template"), { innerHTML: html }).content;
}

// With `partsOnly`, the controls stay as they are, and so do the caret and any open menu.
async function show({ partsOnly = false, quietly = false } = {}) {
  const request = ++latest;
  busy = true;
  if (!quietly) board.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(`ui/board${location.search}`);
    const html = await response.text();
    if (response.status >= 500) throw new Error(response.statusText);
    const tag = response.headers.get("ETag");
    board.classList.remove("jb-offline");
    if (request !== latest || (quietly && tag === shownTag)) return;
    shownTag = tag;
    const focused = board.contains(document.activeElement) && document.activeElement.id;
    const fresh = parse(html);
    const parts = [...fresh.querySelectorAll("[data-part]")];
    const slots = parts.map((part) => board.querySelector(`[data-part="${part.dataset.part}"]`));
    const before = shownParts;
    shownParts = new Map(parts.map((part) => [part.dataset.part, part.innerHTML]));
    if (partsOnly && parts.length && slots.every(Boolean)) {
      // A new line of progress must not redraw the plots beside it.
      parts.forEach((part, at) => {
        if (part.innerHTML !== before.get(part.dataset.part)) fill(slots[at], part.childNodes);
      });
      // Their links carry the view's filters.
      board.querySelectorAll(".jb-pills a").forEach((link) => (link.href = fresh.getElementById(link.id).href));
    } else {
      fill(board, fresh.childNodes);
    }
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  } catch {
    if (request === latest) board.classList.add("jb-offline");
  } finally {
    if (request === latest) {
      busy = false;
      board.removeAttribute("aria-busy");
    }
  }
}

function go(parameters, { replace = false, ...options } = {}) {
  const theme = new URLSearchParams(location.search).get("__theme");
  if (theme) parameters.set("__theme", theme);
  const queryString = parameters.toString().replaceAll("%2C", ",");
  history[replace ? "replaceState" : "pushState"](null, "", queryString ? `?${queryString}` : location.pathname);
  // On a Space the page is in a frame, and this carries the query to the address bar.
  if (window.parent !== window) window.parent.postMessage({ queryString }, "https://huggingface.co");
  return show(options);
}

board.addEventListener("click", async (event) => {
  const jump = event.target.closest("[data-jump]");
  if (jump) return document.getElementById(jump.dataset.jump)?.scrollIntoView({ behavior: "smooth" });
  const row = !getSelection().toString() && event.target.closest("[data-row]");
  const link = event.target.closest("a") ?? (row && row.querySelector("a"));
  if (!link?.matches?.("[data-nav]") || event.metaKey || event.ctrlKey || event.shiftKey) return;
  event.preventDefault();
  const parameters = new URL(link.href).searchParams;
  await go(parameters);
  if (parameters.has("judge") || "top" in link.dataset) window.scrollTo(0, 0);
  board.querySelector(".jb-judge h2")?.focus({ preventScroll: true });
});

board.addEventListener("submit", (event) => event.preventDefault());

board.addEventListener("input", ({ target }) => {
  if (target.dataset.upload) return upload(target);
  if (!target.form?.matches("[data-view-form]")) return;
  const parameters = new URLSearchParams(location.search);
  // Without its benchmark, an address that loses its last filter would be the overview's.
  parameters.set("benchmark", board.querySelector("[data-benchmark]").dataset.benchmark);
  const values = new FormData(target.form).getAll(target.name).filter(Boolean).join(",");
  values ? parameters.set(target.name, values) : parameters.delete(target.name);
  parameters.delete("page");
  // The ranking figure decides which columns there are to choose from, so it redraws the controls too.
  go(parameters, { replace: true, partsOnly: target.name !== "metric" });
});

async function upload(input) {
  if (!input.files.length) return;
  const body = new FormData();
  body.append("file", input.files[0]);
  const slot = input.closest("section").querySelector("[data-part]");
  try {
    const response = await fetch(input.dataset.upload + location.search, { method: "POST", body });
    const html = response.headers.get("Content-Type").includes("html");
    fill(slot, html ? parse(await response.text()).childNodes : [(await response.json()).error]);
  } catch {
    board.classList.add("jb-offline");
  }
}

function closeMenus(except) {
  board.querySelectorAll(".jb-menu[open]").forEach((menu) => menu.contains(except) || menu.removeAttribute("open"));
}

document.addEventListener("click", ({ target }) => closeMenus(target));
board.addEventListener("keydown", ({ key, target }) => {
  if (key !== "Escape") return;
  target.closest(".jb-menu")?.querySelector("summary").focus();
  closeMenus(null);
});
window.addEventListener("popstate", () => show());

function refresh() {
  const watching = board.querySelector('[data-part="sync"]') || board.matches(".jb-offline");
  if (!busy && !document.hidden && board.offsetParent && watching) show({ partsOnly: true, quietly: true });
}

setInterval(refresh, POLL_MS);
new IntersectionObserver(refresh).observe(board);
show();
