"use strict";
// A two-axis SVG plot. Axis ranges are explicit, never derived from a curve, and curves are clipped.

// Browsers do not draw a path whose coordinates are too large.
const MAX_COORDINATE = 1e5;
// A container that is hidden or not laid out yet has no size. It is redrawn once it has one.
const HIDDEN_PLOT_SIZE = 300;

function appendSvgElement(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Return [value, text] pairs: `axis.ticks` if given, or about `tickCount` round numbers. */
function computeTicks(axis, tickCount) {
  if (axis.ticks) return axis.ticks;
  const targetStep = (axis.high - axis.low) / tickCount;
  const powerOfTen = 10 ** Math.floor(Math.log10(targetStep));
  const step = powerOfTen * [1, 2, 5, 10].find(factor => factor * powerOfTen >= targetStep * 0.8);
  const firstIndex = Math.ceil(axis.low / step);
  const length = Math.floor(axis.high / step) - firstIndex + 1;
  const values = Array.from({ length }, (_, index) => (firstIndex + index) * step);
  const options = { maximumSignificantDigits: 12, useGrouping: axis.high >= 1e4 };
  return values.map(value => [value, formatNumber(value, options)]);
}

function getMaxTickLength(ticks) {
  return Math.max(0, ...ticks.map(([, text]) => text.length));
}

/** Return an axis on which `categories[index]` is at coordinate `index`. */
function createCategoryAxis(label, categories) {
  const ticks = categories.map((category, index) => [index, `${category}`]);
  return { label, low: -0.5, high: categories.length - 0.5, ticks };
}

/** Return the function that maps a value on `axis` to a pixel between `start` and `end`. */
function createScale(axis, start, end) {
  return value => {
    const pixel = start + ((value - axis.low) / (axis.high - axis.low)) * (end - start);
    return Math.max(-MAX_COORDINATE, Math.min(MAX_COORDINATE, pixel));
  };
}

/** Replace the content of `container` with empty axes, and return methods that draw on them. */
function createPlot(container, description, xAxis, yAxis) {
  const width = container.clientWidth || HIDDEN_PLOT_SIZE;
  const height = container.clientHeight || HIDDEN_PLOT_SIZE;
  container.replaceChildren();
  container.setAttribute("aria-label", description);
  const svg = appendSvgElement(container, "svg", {
    viewBox: `0 0 ${width} ${height}`,
    "aria-hidden": true,
  });
  const yTicks = computeTicks(yAxis, height / 60);
  const left = 12 + 7.2 * getMaxTickLength(yTicks);
  const right = width - 10;
  const top = yAxis.label ? 26 : 6;
  const bottom = height - (xAxis.label ? 38 : 20);
  const scaleX = createScale(xAxis, left, right);
  const scaleY = createScale(yAxis, bottom, top);
  const appendText = (attributes, text) => appendSvgElement(svg, "text", attributes, text);

  for (const [y, text] of yTicks) {
    if (!yAxis.ticks) {
      appendSvgElement(svg, "path", { class: "gridline", d: `M${left} ${scaleY(y)}H${right}` });
    }
    appendText({ x: left - 6, y: scaleY(y) + 4, "text-anchor": "end" }, text);
  }
  const xTickSpacing = 40 + 9 * getMaxTickLength(computeTicks(xAxis, 5));
  for (const [x, text] of computeTicks(xAxis, (right - left) / xTickSpacing)) {
    appendText({ x: scaleX(x), y: bottom + 16, "text-anchor": "middle" }, text);
  }
  appendText({ x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, xAxis.label ?? "");
  appendText({ x: 0, y: 12 }, yAxis.label ?? "");
  const area = { x: left, y: top, width: Math.max(0, right - left), height: bottom - top };
  const viewBox = Object.values(area).join(" ");
  const clippedArea = appendSvgElement(svg, "svg", { ...area, viewBox });

  return {
    /** A non-finite value in `yValues` breaks the line. */
    drawLine(xValues, yValues, className) {
      const segments = yValues.map((y, index) => {
        if (!Number.isFinite(y)) return "";
        const command = Number.isFinite(yValues[index - 1]) ? "L" : "M";
        return `${command}${scaleX(xValues[index])} ${scaleY(y)}`;
      });
      appendSvgElement(clippedArea, "path", { class: className, d: segments.join("") });
    },
    /** A value above the axis range is drawn as an arrowhead at the top. */
    drawPoint(x, y, className, radius = 4) {
      if (!Number.isFinite(y)) return;
      const cx = scaleX(x);
      const isInverted = yAxis.high < yAxis.low;
      if (isInverted ? y >= yAxis.high : y <= yAxis.high) {
        appendSvgElement(svg, "circle", { class: className, cx, cy: scaleY(y), r: radius });
      } else {
        const points = `${cx},${top - 9} ${cx - 5},${top - 1} ${cx + 5},${top - 1}`;
        appendSvgElement(svg, "polygon", { class: className, points });
      }
    },
    drawRectangle([x0, x1], [y0, y1], className) {
      if (!Number.isFinite(y0 + y1)) return;
      appendSvgElement(clippedArea, "rect", {
        class: className,
        x: Math.min(scaleX(x0), scaleX(x1)),
        y: Math.min(scaleY(y0), scaleY(y1)),
        width: Math.max(Math.abs(scaleX(x1) - scaleX(x0)), 2),
        height: Math.abs(scaleY(y1) - scaleY(y0)),
      });
    },
    drawLabel(x, y, text, { dx = 0, dy = 4, anchor = "middle" } = {}) {
      const halfWidth = anchor === "middle" ? 3.8 * text.length : 0;
      const position = {
        x: Math.max(halfWidth, Math.min(scaleX(x) + dx, width - halfWidth)),
        y: Math.max(scaleY(y), top) + dy,
      };
      appendText({ class: "strong", ...position, "text-anchor": anchor }, text);
    },
  };
}
