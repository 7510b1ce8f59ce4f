"use strict";
// Reads controls and formats numbers. Python computes every number that a page shows.

/**
 * Call `render(state, outputs)` now, after each input event and after each resize of `root`.
 * `state` maps each control's name to its value, and `outputs` holds the data-output elements.
 */
function bindControls(root, render) {
  const outputs = findOutputs(root);
  const controls = [...root.querySelectorAll("[data-name]")];

  function updateOutputs() {
    const state = {};
    for (const control of controls) {
      if (control.type === "radio" && !control.checked) continue;
      state[control.dataset.name] = Number(control.value);
      if (control.type === "range") updateSliderLabel(control);
    }
    render(state, outputs);
  }

  for (const control of controls) {
    const isButton = control.type === "button";
    control.addEventListener(isButton ? "click" : "input", () => {
      if (isButton) control.value = Number(control.value) + 1;
      updateOutputs();
    });
  }
  let width = root.clientWidth;
  new ResizeObserver(() => {
    if (root.clientWidth === width) return;
    width = root.clientWidth;
    requestAnimationFrame(updateOutputs);
  }).observe(root);
  updateOutputs();
}

function updateSliderLabel(slider) {
  const option = slider.dataset.options.split("|")[slider.value];
  slider.setAttribute("aria-valuetext", option);
  slider.previousElementSibling.textContent = option;
}

function findOutputs(root) {
  const elements = [...root.querySelectorAll("[data-output]")];
  return Object.fromEntries(elements.map(element => [element.dataset.output, element]));
}

function readEmbeddedJson(id) {
  return JSON.parse(document.getElementById(id).textContent);
}

/** Return the slice of an array from Python's `pack_array` at the leading `indices`, flattened. */
function unpackArray(packed, ...indices) {
  if (!packed.values) {
    const bytes = Uint8Array.from(atob(packed.base64), character => character.charCodeAt(0));
    const FloatArray = packed.item_size === 4 ? Float32Array : Float64Array;
    packed.values = new FloatArray(bytes.buffer);
  }
  let offset = 0;
  let length = packed.values.length;
  indices.forEach((index, axis) => {
    length /= packed.shape[axis];
    offset += index * length;
  });
  return [...packed.values.subarray(offset, offset + length)];
}

/** Return the current sample after `clickCount` clicks, then the previous ones, newest first. */
function getSampleHistory(samples, clickCount) {
  const length = Math.min(clickCount + 1, samples.length);
  return Array.from({ length }, (_, age) => samples[(clickCount - age) % samples.length]);
}

const numberFormatCache = {};

function getNumberFormat(options) {
  return (numberFormatCache[JSON.stringify(options)] ??= new Intl.NumberFormat("en-GB", options));
}

/** Format `value` with Intl.NumberFormat `options`, or in scientific notation if it is extreme. */
function formatNumber(value, options) {
  if (!Number.isFinite(value)) return "–";
  const magnitude = Math.abs(value);
  const isExtreme = magnitude >= 1e12 || (magnitude > 0 && magnitude < 1e-6);
  const scientificOptions = {
    notation: "scientific",
    maximumSignificantDigits: options.maximumSignificantDigits ?? 4,
  };
  // `|| 0` converts negative zero to zero.
  const text = getNumberFormat(isExtreme ? scientificOptions : options).format(value || 0);
  return text.replaceAll("-", "−").replace("E", "e");
}

function formatFixed(value, decimalCount) {
  const options = { minimumFractionDigits: decimalCount, maximumFractionDigits: decimalCount };
  return formatNumber(Number(value?.toFixed(decimalCount)), options);
}

function formatSignificant(value, digitCount) {
  return formatNumber(value, { maximumSignificantDigits: digitCount });
}

/** Format `value` with a precision that depends on its magnitude. */
function formatCompact(value) {
  const magnitude = Math.abs(value);
  if (magnitude < 1) return formatSignificant(value, 3);
  return formatFixed(value, magnitude < 1000 ? 2 : 0);
}

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function fillTable(tableBody, rows) {
  const createRow = cells => createElement("tr", ...cells.map(cell => createElement("td", cell)));
  tableBody.replaceChildren(...rows.map(createRow));
}
