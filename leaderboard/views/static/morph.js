// Makes the page equal to freshly rendered HTML. What is unchanged stays, and with it the focus, caret and scroll.

function morphChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, at) => {
    const match = findMatch(shown.childNodes[at], node, wanted.slice(at + 1));
    if (!match) return shown.insertBefore(node, shown.childNodes[at] ?? null);
    while (shown.childNodes[at] !== match) discard(shown.childNodes[at]);
    morphNode(match, node);
  });
  while (shown.childNodes[wanted.length]) discard(shown.childNodes[wanted.length]);
}

// The next node of the same kind. Moving a node would lose its focus, so none is skipped that is still wanted.
function findMatch(from, node, wantedLater) {
  for (let candidate = from; candidate; candidate = candidate.nextSibling) {
    if (isSameKind(candidate, node)) return candidate;
    if (candidate instanceof Element && wantedLater.some((later) => isSameKind(candidate, later))) return null;
  }
  return null;
}

function isSameKind(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName) return false;
  if (!(fresh instanceof Element)) return true;
  if (isPlot(shown) || isPlot(fresh)) return isPlot(shown) && isPlot(fresh) && sourceOf(shown) === sourceOf(fresh);
  const alike = (name) => shown.getAttribute(name) === fresh.getAttribute(name);
  return alike("id") && alike("name") && alike("type") && shown.classList[0] === fresh.classList[0];
}

const isPlot = (node) => node.classList.contains("jb-plot");
const sourceOf = (plot) => plot.source ?? plot.querySelector("script").textContent;

function morphNode(shown, fresh) {
  if (!(fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (isPlot(shown)) return shown.setAttribute("aria-label", fresh.getAttribute("aria-label"));
  // Read first, since the options are about to move out of `fresh`.
  const { value, checked } = fresh;
  morphAttributes(shown, fresh);
  morphChildren(shown, fresh);
  if (!shown.matches('select, input:not([type="file"])')) return;
  if (shown.value !== value) shown.value = value;
  if (shown.checked !== checked) shown.checked = checked;
}

function morphAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    // What the visitor has unfolded stays so.
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

function discard(node) {
  // Inside a holder, since the node may itself be a plot.
  const holder = document.createDocumentFragment();
  holder.append(node);
  dropPlots(holder);
}
