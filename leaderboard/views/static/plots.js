// Draws each plot when it nears the screen, in the page's current theme.

function loadPlotly() {
  window.plotlyReady ??= window.Plotly
    ? Promise.resolve()
    : new Promise((onload, onerror) => {
        document.head.append(Object.assign(document.createElement("script"), { src: "ui/plotly.js", onload, onerror }));
      });
  return window.plotlyReady;
}

async function drawPlot(plot) {
  plot.source ??= plot.querySelector("script").textContent;
  try {
    await loadPlotly();
  } catch {
    window.plotlyReady = null;
    plot.classList.add("jb-failed-plot");
    return;
  }
  if (!plot.isConnected || !plot.offsetParent) return;
  const { data, layout } = JSON.parse(plot.source);
  const style = getComputedStyle(plot);
  const colour = (name) => style.getPropertyValue(`--jb-${name}`);
  Object.assign(layout, {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("text"), family: style.fontFamily, size: 12 },
  });
  for (const axis of [layout.xaxis, layout.yaxis]) {
    Object.assign(axis, { gridcolor: colour("line"), zerolinecolor: colour("quiet"), fixedrange: true });
  }
  // Long row labels and many columns scroll sideways on a phone, instead of squeezing the plot away.
  const labels = Math.max(0, ...(layout.yaxis.ticktext ?? []).map((label) => label.length));
  plot.style.minWidth = `${layout.meta?.least_width ?? (labels ? 230 + 6 * labels : 0)}px`;
  for (const trace of data.filter((each) => each.type === "heatmap")) {
    const [across, down] = trace.meta;
    trace.hovertext = trace.z.map((row, y) => row.map((value, x) => `${down[y]}<br>${across[x]}<br>${value?.toFixed(3)}`));
    trace.hoverinfo = "text";
  }
  await Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
  untangleCaptions(plot);
  plot.on("plotly_afterplot", () => untangleCaptions(plot));
  plot.dataset.drawn = "";
}

// A caption that would cover another moves below its dot, or failing that is left to the hover text.
function untangleCaptions(plot) {
  const taken = [];
  const covers = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const caption of plot.querySelectorAll(".textpoint text")) {
    const fits = [0, 28].some((drop) => {
      caption.style.translate = `0 ${drop}px`;
      return !taken.some((box) => covers(box, caption.getBoundingClientRect()));
    });
    caption.style.visibility = fits ? "" : "hidden";
    if (fits) taken.push(caption.getBoundingClientRect());
  }
}

const plotsInView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      plotsInView.unobserve(target);
      drawPlot(target);
    }
  },
  { rootMargin: "200px" },
);

function drawPlots(root) {
  root.querySelectorAll(".jb-plot").forEach((plot) => plotsInView.observe(plot));
}

function dropPlots(root) {
  for (const plot of root.querySelectorAll(".jb-plot")) {
    plotsInView.unobserve(plot);
    window.Plotly?.purge(plot);
  }
}

new MutationObserver(() => drawPlots(document)).observe(document.body, { attributeFilter: ["class"] });

document.addEventListener("click", async ({ target }) => {
  if (!target.matches?.("[data-copy]")) return;
  const code = target.closest(".jb-snippet").querySelector("pre");
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    target.textContent = "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
