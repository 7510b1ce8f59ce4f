"use strict";

const MAX_POINTS_WITH_RESIDUALS = 50;
// A smaller difference, relative to the squared range of the target, is rounding error.
const NEGLIGIBLE_MSE_FRACTION = 1e-12;

const explorerData = readEmbeddedJson("explorer-data");
const isSimulated = "true_curve" in explorerData;
const rowNoun = isSimulated ? "student" : "row";
const rowNounPlural = `${rowNoun}s`;

bindControls(document.getElementById("explorer"), (state, outputs) => {
  const samples = explorerData.samples[state.size][state.noise ?? 0];
  const [sample, ...previousSamples] = getSampleHistory(samples, state.clickCount);
  const layout = explorerData.layouts[sample.layout_index];
  const scheme = layout.schemes[state.scheme];
  renderSampleStatus(state, outputs, samples.length);
  renderFit(state, outputs, sample, layout, previousSamples);
  renderErrors(state, outputs, sample, scheme);
  renderFolds(outputs, scheme);
  if (isSimulated) renderDecomposition(state, outputs);
  // Last, because each plot measures its container, which would reflow the long table.
  renderTables(state, outputs, sample, layout);
});

function describeSample(clickCount, sampleCount) {
  if (sampleCount === 1) {
    return isSimulated ? "With no noise, all classes are alike." : "Choose fewer rows to draw samples.";
  }
  const label = `${isSimulated ? "Class" : "Sample"} ${(clickCount % sampleCount) + 1} of ${sampleCount}`;
  return clickCount ? `${label}. Earlier fits stay faintly.` : label;
}

function renderSampleStatus({ clickCount }, outputs, sampleCount) {
  const nextSampleButton = outputs.sampleStatus.previousElementSibling;
  outputs.sampleStatus.textContent = describeSample(clickCount, sampleCount);
  nextSampleButton.disabled = sampleCount === 1;
}

function renderFit({ scheme, penalty, degree }, outputs, sample, layout, previousSamples) {
  const { grid, grid_indices: gridIndices } = layout;
  const { fold_count: foldCount, fold_labels: foldLabels } = layout.schemes[scheme];
  const isHoldout = foldCount === 1;
  const curve = unpackArray(sample.curves, penalty, degree);
  const points = gridIndices.map((gridIndex, index) => ({
    x: grid[gridIndex],
    y: sample.y[index],
    series: isHoldout && foldLabels[index] === 0 ? "validation" : "train",
    predicted: gridIndices.length <= MAX_POINTS_WITH_RESIDUALS ? curve[gridIndex] : undefined,
  }));
  const previousFits = previousSamples.map(previous => ({
    grid: explorerData.layouts[previous.layout_index].grid,
    curve: unpackArray(previous.curves, penalty, degree),
  }));
  const description =
    `${points.length} ${rowNounPlural} and a curve of degree ${degree}. ` +
    `The table of ${rowNounPlural} lists them.`;
  const { axes, true_curve: trueCurve } = explorerData;
  drawFit(outputs.fit, description, { axes, trueCurve, grid, curve, points, previousFits });
  outputs.holdoutLegend.hidden = !isHoldout;
}

function renderTables({ size, penalty, degree }, outputs, sample, layout) {
  const { grid, grid_indices: gridIndices } = layout;
  const coefficients = unpackArray(sample.coefficients, penalty, degree).slice(0, degree + 1);
  const variableName = isSimulated ? "hours" : explorerData.axes.x.label;
  fillCoefficientTable(outputs.coefficients, variableName, coefficients);

  const curve = unpackArray(sample.curves, penalty, degree);
  const squaredErrors = unpackArray(sample.squared_errors, penalty, degree);
  const decimalCount = explorerData.decimal_count;
  const rows = gridIndices.map((gridIndex, index) => [
    formatSignificant(grid[gridIndex], 12),
    formatFixed(sample.y[index], decimalCount),
    formatFixed(curve[gridIndex], decimalCount),
    formatFixed(squaredErrors[index], Math.max(0, 2 * decimalCount - 2)),
  ]);
  fillTable(outputs.rows, rows);

  const sampleSize = explorerData.sample_sizes[size];
  outputs.rowsCaption.textContent = rows.length === sampleSize
    ? "The mean of the last column is the training MSE."
    : `${rows.length} of the ${formatFixed(sampleSize, 0)} rows are drawn and listed, ` +
      "evenly from left to right. The errors are over them all.";
}

function renderErrors({ scheme, penalty, degree }, outputs, sample, { unavailable_reason: unavailableReason }) {
  const trainingMse = unpackArray(sample.training_mse, penalty);
  const validationMse = unavailableReason ? [] : unpackArray(sample.validation_mse[scheme], penalty);
  const bestDegree = sample.best_degrees[scheme]?.[penalty];
  // Degree 0 sets the scale: the size of an error far above the baseline's is irrelevant.
  const yMax = 1.25 * Math.max(trainingMse[0], validationMse[0] ?? 0) || 1;
  drawErrorCurves(outputs.errors, createCategoryAxis("Degree", DEGREES), {
    trainingMse,
    validationMse,
    selectedIndex: degree,
    bestIndex: bestDegree,
    yMax,
  });
  outputs.training.textContent = formatCompact(trainingMse[degree]);
  outputs.validation.textContent = formatCompact(validationMse[degree]);
  if (unavailableReason) {
    outputs.diagnosis.textContent = unavailableReason;
    return;
  }
  const bestMse = formatCompact(validationMse[bestDegree]);
  const comparison = compareToBestDegree(degree, bestDegree, trainingMse, validationMse);
  outputs.diagnosis.textContent = `Validation is lowest at degree ${bestDegree}, with ${bestMse}. ${comparison}`;
}

function compareToBestDegree(degree, bestDegree, trainingMse, validationMse) {
  const coefficients = `${degree + 1} coefficients`;
  if (Number.isNaN(trainingMse[degree])) {
    return `These ${rowNounPlural} have too few different values to fix ${coefficients}.`;
  }
  if (Number.isNaN(validationMse[degree])) {
    return `Degree ${degree} has no score: a fold leaves too few points to fix ${coefficients}.`;
  }
  if (degree === bestDegree) return "That is the degree on show.";
  const flexibility = degree < bestDegree ? "less" : "more";
  const excess = describeErrorRatio(validationMse[degree], validationMse[bestDegree]);
  return `Degree ${degree} is ${flexibility} flexible, and its validation error is ${excess}.`;
}

function describeErrorRatio(mse, bestMse) {
  const ratio = mse / bestMse;
  if (mse - bestMse < NEGLIGIBLE_MSE_FRACTION * (explorerData.axes.y.high - explorerData.axes.y.low) ** 2) {
    return "the same";
  }
  if (!Number.isFinite(ratio)) return "higher";
  if (ratio < 1.05) return "within 5% of that: a near tie";
  return ratio < 2 ? `${formatFixed(100 * (ratio - 1), 0)}% higher` : `${formatSignificant(ratio, 2)} times as high`;
}

function renderFolds(outputs, scheme) {
  const isAvailable = !("unavailable_reason" in scheme);
  outputs.scheme.textContent = isAvailable
    ? `${scheme.description}. Each band is one fit, scored on the ${rowNounPlural} that it did not learn from.`
    : scheme.unavailable_reason;
  outputs.folds.hidden = !isAvailable;
  outputs.folds.classList.toggle("single-fold", scheme.fold_count === 1);
  if (isAvailable) drawFolds(outputs.folds, `Each ${rowNoun}, from left to right`, scheme);
}

function renderDecomposition({ size, noise, penalty, degree: selectedDegree }, outputs) {
  const packed = explorerData.decompositions[size][noise];
  const decomposition = DEGREES.map(degree => unpackArray(packed, penalty, degree));
  drawDecomposition(outputs.decomposition, decomposition, selectedDegree);
  ["bias", "variance", "noise", "total"].forEach((name, index) => {
    outputs[name].textContent = formatFixed(decomposition[selectedDegree][index], 2);
  });
}
