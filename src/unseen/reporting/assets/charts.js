// Draws Plotly figures in the page's colors, and redraws them when the colors or the width change.
"use strict";

window.unseen = (() => {
  const figureByElement = new Map();
  const widthByElement = new Map();

  const DEFAULT_AXIS = {
    automargin: true,
    fixedrange: true,
    zeroline: false,
    gridcolor: "var(--grid)",
    linecolor: "var(--border)",
    exponentformat: "power",
    title: { standoff: 8, font: { size: 12 } },
  };
  const DEFAULT_LAYOUT = {
    font: { family: "var(--font)", size: 12, color: "var(--muted)" },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 12, t: 12, b: 8 },
    xaxis: { ...DEFAULT_AXIS, showgrid: false, showline: true },
    yaxis: DEFAULT_AXIS,
    dragmode: false,
    hovermode: "closest",
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemdoubleclick: false },
    hoverlabel: {
      bgcolor: "var(--surface)",
      bordercolor: "var(--border)",
      font: { family: "var(--font)", color: "var(--text)" },
    },
  };

  /**
   * Return a deep copy of `value` with CSS variables replaced by their values in `style`.
   * Plotly mutates its input, so the copy is required. A column name can also be "var(--text)",
   * so only strings under a color or font-family key are resolved.
   */
  function resolveCssVariables(value, style, key = "") {
    if (Array.isArray(value)) return value.map(item => resolveCssVariables(item, style, key));
    if (value && typeof value === "object") {
      const resolveEntry = ([name, item]) => [name, resolveCssVariables(item, style, name)];
      return Object.fromEntries(Object.entries(value).map(resolveEntry));
    }
    if (typeof value !== "string" || !/color|family/.test(key)) return value;
    const match = /^var\((.+)\)$/.exec(value);
    return match ? style.getPropertyValue(match[1]).trim() : value;
  }

  function renderFigure(element) {
    const { clientWidth: width, clientHeight: height } = element;
    widthByElement.set(element, width);
    if (!width) return Promise.resolve(element);
    const { data, layout } = figureByElement.get(element);
    const figure = {
      data,
      layout: { template: { layout: DEFAULT_LAYOUT }, ...layout, width, height },
    };
    return Plotly.react(element, {
      ...resolveCssVariables(figure, getComputedStyle(element)),
      config: { displayModeBar: false, doubleClick: false, showTips: false },
    });
  }

  function renderAllFigures() {
    for (const element of figureByElement.keys()) renderFigure(element);
  }

  const resizeObserver = new ResizeObserver(entries => {
    for (const { target } of entries) {
      if (target.clientWidth !== widthByElement.get(target)) renderFigure(target);
    }
  });

  /** `element` needs an explicit height. A hidden element is drawn when it becomes visible. */
  function drawChart(element, figure) {
    figureByElement.set(element, figure);
    resizeObserver.observe(element);
    return renderFigure(element);
  }

  for (const mediaQuery of ["(prefers-color-scheme: dark)", "print"]) {
    matchMedia(mediaQuery).addEventListener("change", renderAllFigures);
  }
  for (const script of document.querySelectorAll("script[data-chart]")) {
    drawChart(document.getElementById(script.dataset.chart), JSON.parse(script.textContent));
  }
  return { drawChart };
})();
