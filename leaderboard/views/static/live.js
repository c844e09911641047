// Fills an element from its `data-source` route whenever it comes into view.

const live = element.querySelector("[data-source]");
let shown = null;

async function load() {
  if (document.hidden || !live.offsetParent) return;
  try {
    const response = await fetch(live.dataset.source);
    if (!response.ok) throw new Error(response.statusText);
    const html = await response.text();
    live.classList.remove("jb-offline");
    if (html !== shown) live.innerHTML = shown = html;
  } catch {
    live.classList.add("jb-offline");
  }
}

new IntersectionObserver(load).observe(live);
