"use strict";

const plotData = readEmbeddedJson("plot-data");
const { axes, grid, fitting } = plotData;
const errorAxisMax = 1.25 * fitting.training_mse[0];

/**
 * Bind the controls inside the element with this `id` to `render(state, outputs, showCase)`.
 * `showCase(index)` hides all but one of the element's data-case descendants.
 */
function bindTopic(id, render) {
  const root = document.getElementById(id);
  const cases = root.querySelectorAll("[data-case]");

  function showCase(selectedIndex) {
    cases.forEach((element, index) => {
      element.hidden = index !== selectedIndex;
    });
  }

  bindControls(root, (state, outputs) => render(state, outputs, showCase));
}

/** Return `points` in the form that `drawFit` takes. With `curve`, their residuals are drawn. */
function createSeries(points, series, curve) {
  return points.map(({ x, y, grid_index: gridIndex }) => ({ x, y, series, predicted: curve?.[gridIndex] }));
}

/** Draw horizontal bars. Each is {name, value, className}; one without a value has only a label. */
function drawBars(container, label, bars, maxValue) {
  const barDescriptions = bars.map(({ name, value }) => `${name}: ${formatCompact(value)}`);
  const description = `${label}. ${barDescriptions.join(". ")}.`;
  const xAxis = { label, low: 0, high: maxValue * 1.35 };
  const yAxis = { low: bars.length - 0.5, high: -0.5, ticks: bars.map(({ name }, index) => [index, name]) };
  const plot = createPlot(container, description, xAxis, yAxis);
  bars.forEach(({ value, className }, index) => {
    if (value === undefined) return;
    plot.drawRectangle([0, value], [index - 0.32, index + 0.32], className);
    plot.drawLabel(value, index, formatCompact(value), { dx: 6, anchor: "start" });
  });
}

/** Show fit `selectedIndex` of `fits`, its validation residuals, and the errors of all `fits`. */
function renderValidatedFit(outputs, fits, selectedIndex, xAxis) {
  const curve = fits.curves[selectedIndex];
  const points = [
    ...createSeries(fitting.validation_points, "validation", curve),
    ...createSeries(fitting.training_points, "train"),
  ];
  const description = "A curve fitted to ten students, and its misses on the others.";
  drawFit(outputs.fit, description, { axes, grid, curve, points });
  drawErrorCurves(outputs.errors, xAxis, {
    trainingMse: fits.training_mse,
    validationMse: fits.validation_mse,
    selectedIndex,
    bestIndex: fits.best_index,
    yMax: errorAxisMax,
  });
  outputs.training.textContent = formatCompact(fits.training_mse[selectedIndex]);
  outputs.validation.textContent = formatCompact(fits.validation_mse[selectedIndex]);
}

bindTopic("opening", (_, outputs) => {
  const options = [
    { name: "A", degree: 1, shape: "a straight line" },
    { name: "B", degree: 2, shape: "a gentle arch" },
    { name: "C", degree: 9, shape: "a wiggle through every dot" },
  ];
  const points = createSeries(fitting.training_points, "train");
  for (const { name, degree, shape } of options) {
    const curve = fitting.curves[degree];
    drawFit(outputs[name], `Curve ${name} is ${shape}.`, { axes, grid, curve, points });
  }
});

bindTopic("fitting", ({ degree }, outputs) => {
  const curve = fitting.curves[degree];
  const points = createSeries(fitting.training_points, "train", curve);
  const description = `Ten students and a curve of degree ${degree}. The table lists them.`;
  drawFit(outputs.fit, description, { axes, grid, curve, points });
  outputs.training.textContent = formatCompact(fitting.training_mse[degree]);
  outputs.probe.textContent = formatFixed(curve[fitting.probe_index], 1);
  const rows = points.map(({ x, y, predicted }, index) => [
    formatFixed(x, 1),
    formatFixed(y, 1),
    formatFixed(predicted, 2),
    formatFixed(fitting.squared_errors[degree][index], 2),
  ]);
  fillTable(outputs.rows, rows);
  fillCoefficientTable(outputs.coefficients, "hours", fitting.coefficients[degree].slice(0, degree + 1));
});

bindTopic("validation", ({ degree }, outputs) => {
  renderValidatedFit(outputs, fitting, degree, createCategoryAxis("Degree", DEGREES));
});

bindTopic("selection-bias", ({ modelCountIndex }, outputs) => {
  const simulation = plotData.random_classifiers;
  const accuracies = simulation.test_accuracies;
  const modelCount = simulation.model_counts[modelCountIndex];
  const bestIndex = simulation.best_indices[modelCountIndex];
  const description = `The best of ${modelCount} gets ${accuracies[bestIndex]}% right.`;
  const xAxis = { label: "One bar for each coin-tossing model", low: 0, high: Math.max(modelCount, 10), ticks: [] };
  const yAxis = { label: "Test students guessed right, %", low: 0, high: 100 };
  const plot = createPlot(outputs.accuracies, description, xAxis, yAxis);
  accuracies.slice(0, modelCount).forEach((accuracy, index) => {
    plot.drawRectangle([index + 0.1, index + 0.9], [0, accuracy], index === bestIndex ? "test" : "inactive");
  });
  plot.drawLabel(bestIndex + 0.5, accuracies[bestIndex], "best", { dy: -6 });
  outputs.bestAccuracy.textContent = `${formatFixed(accuracies[bestIndex], 0)}%`;
  outputs.newAccuracy.textContent = `${formatFixed(simulation.new_accuracies[bestIndex], 0)}%`;
});

bindTopic("split-sizes", ({ example }, outputs, showCase) => {
  const { percentages, subset_sizes: subsetSizes } = plotData.split_examples[example];
  const subsets = ["train", "validation", "test"];
  const description = `A hundred squares: ${percentages.join(", ")} for training, validation and test.`;
  const xAxis = { low: 0, high: 20, ticks: [] };
  const yAxis = { low: 5, high: 0, ticks: [] };
  const plot = createPlot(outputs.squares, description, xAxis, yAxis);
  const subsetByCell = subsets.flatMap((subset, index) => Array(percentages[index]).fill(subset));
  subsetByCell.forEach((subset, index) => {
    const column = Math.floor(index / 5);
    const row = index % 5;
    plot.drawRectangle([column, column + 0.9], [row, row + 0.85], subset);
  });
  subsets.forEach((subset, index) => {
    outputs[subset].textContent = formatFixed(subsetSizes[index], 0);
  });
  showCase(example);
});

bindTopic("resampling", ({ size, clickCount }, outputs) => {
  const { samples, prediction_ranges: predictionRanges, probe_hours: probeHours } = plotData.resampling[size];
  const [sample, ...previousSamples] = getSampleHistory(samples, clickCount);
  const previousCount = previousSamples.length;
  ["underfit", "overfit"].forEach((name, index) => {
    const description = `The ${name} curve for this class, and for ${previousCount} earlier ones.`;
    drawFit(outputs[name], description, {
      axes,
      grid,
      trueCurve: plotData.true_curve,
      curve: sample.curves[index],
      points: createSeries(sample.points, "train"),
      previousFits: previousSamples.map(previous => ({ curve: previous.curves[index] })),
    });
    const range = formatFixed(predictionRanges[previousCount][index], 1);
    outputs[`${name}Range`].textContent = previousCount
      ? `Over ${previousCount + 1} classes, its predictions for ${probeHours} hour lie ${range} points apart.`
      : "One class so far. Earlier fits will stay faintly.";
  });
});

bindTopic("decomposition", ({ size }, outputs) => {
  drawDecomposition(outputs.decomposition, plotData.resampling[size].decomposition);
});

bindTopic("penalty", ({ penalty }, outputs) => {
  const fits = plotData.regularization;
  const xAxis = createCategoryAxis("Price λ", fits.penalty_labels);
  xAxis.ticks = xAxis.ticks.filter(([index]) => index % 2 === 0);
  renderValidatedFit(outputs, fits, penalty, xAxis);
  outputs.maxCoefficient.textContent = formatCompact(fits.max_coefficients[penalty]);
});

bindTopic("folds", ({ scheme, clickCount }, outputs) => {
  const result = plotData.cross_validation[scheme];
  const fold = clickCount % result.fold_count;
  const curve = result.curves[fold];
  const trainingPoints = fitting.training_points.filter((_, index) => result.fold_labels[index] !== fold);
  const validationPoints = fitting.training_points.filter((_, index) => result.fold_labels[index] === fold);
  const points = [...createSeries(trainingPoints, "train"), ...createSeries(validationPoints, "validation", curve)];
  drawFit(outputs.fit, `The fit that leaves out fold ${fold + 1}.`, { axes, grid, curve, points });
  drawFolds(outputs.folds, "The ten students, by hours", result, fold);
  outputs.foldMse.textContent = formatCompact(result.fold_mse[fold]);
  outputs.meanMse.textContent = formatCompact(result.mean_mse);
  const visitedErrors = result.fold_mse.slice(0, clickCount + 1).map(formatCompact).join(", ");
  outputs.foldHistory.textContent = `Fold ${fold + 1} of ${result.fold_count}. The folds' MSEs so far: ${visitedErrors}.`;
});

bindTopic("search", ({ round: roundIndex }, outputs, showCase) => {
  const { rounds, columns } = plotData.forward_search;
  const round = rounds[roundIndex];
  const columnBars = columns.map(column => {
    if (!(column in round.candidate_mse)) return { name: `✓ ${column}` };
    const isAdded = column === round.best_column && round.is_improvement;
    const className = isAdded ? "validation" : "validation dimmed";
    return { name: `+ ${column}`, value: round.candidate_mse[column], className };
  });
  const bars = [{ name: "so far", value: round.previous_mse, className: "inactive" }, ...columnBars];
  const maxMse = Math.max(round.previous_mse, ...Object.values(round.candidate_mse));
  drawBars(outputs.candidates, "Validation MSE", bars, maxMse);
  showCase(roundIndex);
});

bindTopic("leaks", ({ leak }, outputs, showCase) => {
  const errors = plotData.leakage.errors[leak];
  const bars = [
    { name: "Leaky test", value: errors.leaky_mse, className: "incorrect" },
    { name: "Leak-free test", value: errors.leak_free_mse, className: "test" },
    { name: "Real use", value: errors.true_mse, className: "inactive" },
  ];
  drawBars(outputs.errors, "Mean squared error", bars, Math.max(...Object.values(errors)));
  showCase(leak);
});
