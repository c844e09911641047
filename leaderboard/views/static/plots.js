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
  const style = getComputedStyle(plot);
  const colour = (name) => style.getPropertyValue(`--jb-${name}`);
  const width = plot.clientWidth;
  const look = `${width} ${colour("text")}`;
  if (plot.look === look) return;
  plot.look = look;
  const { data, layout } = JSON.parse(plot.source);
  Object.assign(layout, {
    width,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("text"), family: style.fontFamily, size: 12 },
  });
  for (const axis of [layout.xaxis, layout.yaxis]) {
    Object.assign(axis, { gridcolor: colour("line"), zerolinecolor: colour("quiet"), fixedrange: true });
  }
  const heat = data.find((trace) => trace.type === "heatmap");
  if (heat) {
    const [across, down] = heat.meta;
    heat.hovertext = heat.z.map((row, y) => row.map((value, x) => `${down[y]}<br>${across[x]}<br>${value?.toFixed(3)}`));
    heat.hoverinfo = "text";
  }
  const stacked = layout.meta?.stacked;
  if (stacked && (width < stacked.least_width || style.getPropertyValue("--jb-phone"))) {
    stackRows(layout);
    if (heat) narrowHeatMap(heat, layout);
  }
  await Plotly.newPlot(plot, data, layout, { displayModeBar: false });
  untangleCaptions(plot);
  plot.dataset.drawn = "";
  plotWidths.observe(plot);
}

// Names beside the rows would leave a narrow screen no room for the data, so each goes above its row.
function stackRows(layout) {
  const { tickvals, ticktext, tickfont } = layout.yaxis;
  const place = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: 6, borderpad: 0, showarrow: false };
  layout.annotations = tickvals.map((y, at) => ({ ...place, y, text: ticktext[at], font: tickfont }));
  layout.height = layout.meta.stacked.height;
  Object.assign(layout.yaxis, { showticklabels: false, showgrid: true, range: [tickvals.length - 0.5, -0.8] });
}

// Every column stays in view. Numbers and names that no longer fit are left to a tap.
function narrowHeatMap(heat, layout) {
  const cell = (layout.width - layout.margin.l - layout.margin.r) / layout.xaxis.tickvals.length;
  const bar = { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", len: 220 };
  Object.assign(heat.colorbar, bar);
  heat.colorbar.title.side = "top";
  Object.assign(heat, { ygap: 17, xgap: cell < 8 ? 0 : 1 });
  layout.yaxis.showgrid = false;
  layout.annotations.forEach((name) => (name.yshift = 8));
  if (cell < 36) delete heat.texttemplate;
  if (cell < 80) layout.xaxis.tickangle = -90;
  if (cell < 12) {
    layout.xaxis.showticklabels = false;
    layout.xaxis.title.text = "Tap a cell to name its column";
  }
}

// A caption stays inside the plot. One that would cover another moves below its dot, or is left to the hover text.
function untangleCaptions(plot) {
  const taken = [];
  const frame = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const covers = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const caption of plot.querySelectorAll(".textpoint text")) {
    const { left, right } = caption.getBoundingClientRect();
    const inwards = Math.max(0, frame.left - left) + Math.min(0, frame.right - right);
    const fits = [0, 24].some((drop) => {
      caption.style.translate = `${inwards}px ${drop}px`;
      return !taken.some((box) => covers(box, caption.getBoundingClientRect()));
    });
    caption.style.visibility = fits ? "" : "hidden";
    if (fits) taken.push(caption.getBoundingClientRect());
  }
}

const plotWidths = new ResizeObserver((entries) => entries.forEach(({ target }) => plotsInView.observe(target)));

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
    plotWidths.unobserve(plot);
    plot.look = null;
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
