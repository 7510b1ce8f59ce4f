"use strict";
// The plots that the explorer and the lesson share.

const DEGREES = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

/** Draw points and a curve. A point is {x, y, series}; with `predicted`, its residual is drawn. */
function drawFit(container, description, { axes, grid, curve, points, previousFits = [], trueCurve }) {
  const plot = createPlot(container, description, axes.x, axes.y);
  if (trueCurve) plot.drawLine(grid, trueCurve, "true-curve");
  for (const fit of previousFits) plot.drawLine(fit.grid ?? grid, fit.curve, "fit previous");
  for (const { x, y, series, predicted } of points) {
    if (predicted !== undefined) plot.drawLine([x, x], [y, predicted], `residual ${series}`);
  }
  plot.drawLine(grid, curve, "fit curve");
  const radius = points.length > 60 ? 2.5 : 4.5;
  for (const { x, y, series } of points) plot.drawPoint(x, y, `point ${series}`, radius);
}

/** Draw training and validation error, with `selectedIndex` shaded and `bestIndex` circled. */
function drawErrorCurves(container, xAxis, { trainingMse, validationMse, selectedIndex, bestIndex, yMax }) {
  const formatErrors = errors => errors.map(formatCompact).join("; ");
  const description =
    `Mean squared error against ${xAxis.label}. ` +
    `Training: ${formatErrors(trainingMse)}. Validation: ${formatErrors(validationMse)}.`;
  const yAxis = { label: "Mean squared error", low: 0, high: yMax };
  const plot = createPlot(container, description, xAxis, yAxis);
  const indices = [...trainingMse.keys()];

  function drawSeries(errors, series, radius) {
    plot.drawLine(indices, errors, series);
    errors.forEach((error, index) => plot.drawPoint(index, error, series, radius));
  }

  plot.drawRectangle([selectedIndex - 0.5, selectedIndex + 0.5], [0, yMax], "selected");
  // Training points are larger, so that they stay visible where the two errors are equal.
  drawSeries(trainingMse, "train", 5.5);
  drawSeries(validationMse, "validation", 3.75);
  if (bestIndex === undefined) return;
  plot.drawPoint(bestIndex, validationMse[bestIndex], "best-marker", 8);
  plot.drawLabel(bestIndex, validationMse[bestIndex], "lowest", { dy: -14 });
}

/** Draw one stacked bar per degree. `decomposition[degree]` is [bias², variance, noise, total]. */
function drawDecomposition(container, decomposition, selectedDegree) {
  const yMax = decomposition[0][3] * 1.15;
  const degreeDescriptions = decomposition.map(
    (terms, degree) => `Degree ${degree}: ${terms.slice(0, 3).map(formatCompact).join(", ")}`,
  );
  const description = `Bias squared, variance and noise. ${degreeDescriptions.join(". ")}.`;
  const yAxis = { label: "Expected squared error", low: 0, high: yMax };
  const plot = createPlot(container, description, createCategoryAxis("Degree", DEGREES), yAxis);
  if (selectedDegree !== undefined) {
    plot.drawRectangle([selectedDegree - 0.5, selectedDegree + 0.5], [0, yMax], "selected");
  }
  decomposition.forEach(([squaredBias, , noise, total], degree) => {
    const xRange = [degree - 0.32, degree + 0.32];
    plot.drawRectangle(xRange, [0, noise], "noise");
    plot.drawRectangle(xRange, [noise, noise + squaredBias], "bias");
    plot.drawRectangle(xRange, [noise + squaredBias, total], "variance");
    if (total > yMax) plot.drawPoint(degree, total, "variance");
  });
}

/**
 * Draw a grid with one row per fold and one column per point.
 * `scheme.training_masks` is present if a fold does not train on all the other points.
 */
function drawFolds(container, xLabel, scheme, selectedFold) {
  const { fold_count: foldCount, fold_labels: foldLabels, training_masks: trainingMasks } = scheme;
  const pointCount = foldLabels.length;
  const folds = [...Array(foldCount).keys()];
  const labeledFolds = foldCount > 10 ? [0, foldCount - 1] : folds;
  const xAxis = { label: xLabel, low: 0, high: pointCount, ticks: [] };
  const yTicks = labeledFolds.map(fold => [fold + 0.5, `Fold ${fold + 1}`]);
  const noun = foldCount > 1 ? "folds" : "fold";
  const description = `${foldCount} ${noun}. Each validates on some points and learns from others.`;
  const plot = createPlot(container, description, xAxis, { low: foldCount, high: 0, ticks: yTicks });
  const padding = pointCount > 30 ? 0 : 0.06;

  function drawCell(index, fold, className) {
    plot.drawRectangle([index + padding, index + 1 - padding], [fold + 0.08, fold + 0.92], className);
  }

  if (trainingMasks || pointCount <= 30) {
    for (const fold of folds) {
      const trainClassName = fold === selectedFold ? "train" : "train dimmed";
      foldLabels.forEach((label, index) => {
        if (label === fold) return;
        const isUnused = trainingMasks?.[fold][index] === 0;
        drawCell(index, fold, isUnused ? "inactive" : trainClassName);
      });
    }
  } else {
    plot.drawRectangle([0, pointCount], [0, foldCount - 0.08], "train dimmed");
  }
  foldLabels.forEach((fold, index) => {
    if (fold < 0) return;
    if (foldCount > 50) {
      plot.drawPoint(index + 0.5, fold + 0.5, "validation held-out", 2.5);
    } else {
      const isDimmed = selectedFold !== undefined && fold !== selectedFold;
      drawCell(index, fold, isDimmed ? "validation held-out dimmed" : "validation held-out");
    }
  });
}

/** Fill `tableBody` with each term of a polynomial and its signed coefficient. */
function fillCoefficientTable(tableBody, variableName, coefficients) {
  const rows = coefficients.map((coefficient, power) => {
    const exponent = createElement("sup", power > 1 ? power : "");
    const term = createElement("span", power ? variableName : "constant", exponent);
    const sign = coefficient > 0 ? "+" : "";
    return [term, sign + formatSignificant(coefficient, 6)];
  });
  fillTable(tableBody, rows);
}
