// Fills an element from its `data-source` route whenever it comes into view, and again every `data-every` ms.

const live = element.querySelector("[data-source]");
let shown = null;

async function load() {
  if (document.hidden || !live.offsetParent) return;
  try {
    const response = await fetch(live.dataset.source);
    if (!response.ok) throw new Error(response.statusText);
    const html = await response.text();
    live.classList.remove("jb-offline");
    // Swapping would drop the selection of someone who is copying an id.
    const copying = getSelection().toString() && live.contains(getSelection().anchorNode);
    if (html === shown || copying) return;
    const { scrollTop = 0, scrollLeft = 0 } = live.querySelector(".jb-scroll") ?? {};
    live.innerHTML = shown = html;
    live.querySelector(".jb-scroll")?.scrollTo(scrollLeft, scrollTop);
  } catch {
    live.classList.add("jb-offline");
  }
}

new IntersectionObserver(load).observe(live);
if (live.dataset.every) setInterval(load, Number(live.dataset.every));
