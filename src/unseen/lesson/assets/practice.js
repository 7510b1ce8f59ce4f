"use strict";

const NUMBER_PATTERN = /-?[.,]?\d+([.,]\d+)*(e[-+]?\d+)?/gi;
const DECIMAL_POINT_PATTERN = /^-?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?(e.+)?$/i;
const DECIMAL_COMMA_PATTERN = /^-?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e.+)?$/i;
const THOUSANDS_SEPARATOR_PATTERN = /(\d)[\s'’_](?=\d{3}(\D|$))/g;
const WHOLE_THOUSANDS_PATTERN = /^-?[1-9]\d{0,2},000$/;
const STORAGE_KEY = "unseen-lesson-progress";

/** Return every value that `input` can denote: "1,250" is 1250 or 1.25, depending on the locale. */
function parseAnswer(input) {
  // A calculation may precede the answer, and words may surround it.
  const answer = input.split(/[=＝]/).pop();
  const isSquared = /\d²/.test(answer);
  // Normalization would convert "²" to the digit 2.
  const normalized = answer.replaceAll("²", " ").normalize("NFKC");
  const text = normalized.replaceAll("−", "-").replace(THOUSANDS_SEPARATOR_PATTERN, "$1");
  const numerals = text.match(NUMBER_PATTERN) ?? [];
  // No answer is a percentage.
  if (numerals.length !== 1 || text.includes("%")) return [];
  const [numeral] = numerals;
  const values = [];
  if (DECIMAL_POINT_PATTERN.test(numeral)) values.push(Number(numeral.replaceAll(",", "")));
  if (DECIMAL_COMMA_PATTERN.test(numeral) && !WHOLE_THOUSANDS_PATTERN.test(numeral)) {
    values.push(Number(numeral.replaceAll(".", "").replace(",", ".")));
  }
  return isSquared ? values.map(value => value * Math.abs(value)) : values;
}

/** Return {status, feedback}, where status is "correct", "incorrect" or "invalid". */
function gradeAnswer(input, { answer, common_mistakes: commonMistakes }) {
  const values = parseAnswer(input);
  const isClose = (expected, tolerance) => values.some(value => Math.abs(value - expected) <= tolerance);
  if (!values.length) return { status: "invalid", feedback: "Type one number, such as 42 or 7.5." };
  if (isClose(answer, 1e-9)) return { status: "correct", feedback: "Right." };
  const mistake = commonMistakes.find(([value]) => value !== answer && isClose(value, 0.05));
  if (mistake) return { status: "incorrect", feedback: `Not yet. ${mistake[1]}` };
  if (!Number.isInteger(answer) && isClose(answer, 0.5)) {
    return { status: "incorrect", feedback: "Not yet, but close. Give it without rounding." };
  }
  return { status: "incorrect", feedback: "Not yet. Try again, or take a hint." };
}

/** Return the stored flags by name, or none if storage is unavailable or corrupt. */
function loadProgress() {
  try {
    return { ...JSON.parse(localStorage.getItem(STORAGE_KEY)) };
  } catch {
    return {};
  }
}

const progress = loadProgress();
let totalScore = 0;

function saveProgressFlag(name) {
  Object.assign(progress, loadProgress(), { [name]: true });
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(progress));
  } catch {
    document.getElementById("storage-warning").hidden = false;
  }
}

function bindProblem({ points, variants }, problemIndex) {
  const outputs = findOutputs(document.getElementById(`problem-${problemIndex + 1}`));
  let variantIndex = -1;
  let variant;

  function showNextVariant() {
    variantIndex = (variantIndex + 1) % variants.length;
    variant = variants[variantIndex];
    outputs.question.textContent = variant.question;
    outputs.answer.value = "";
    for (const element of [outputs.feedback, outputs.hints, outputs.solution]) element.replaceChildren();
    outputs.hintButton.setAttribute("aria-disabled", false);
  }

  function showSolution() {
    saveProgressFlag(`solution:${variant.question}`);
    outputs.solution.textContent = variant.solution;
  }

  function showNextHint() {
    const shownCount = outputs.hints.children.length;
    if (shownCount < variant.hints.length) outputs.hints.append(createElement("li", variant.hints[shownCount]));
    outputs.hintButton.setAttribute("aria-disabled", shownCount + 1 >= variant.hints.length);
  }

  function awardPoints() {
    outputs.earned.hidden = false;
    totalScore += points;
    document.getElementById("score").textContent = totalScore;
  }

  function checkAnswer() {
    const { status, feedback } = gradeAnswer(outputs.answer.value, variant);
    outputs.feedback.className = `feedback ${status}`;
    outputs.feedback.textContent = feedback;
    if (status !== "correct") return;
    const hasEarnedPoints = !outputs.earned.hidden;
    if (!hasEarnedPoints && progress[`solution:${variant.question}`]) {
      outputs.feedback.append(" You have seen this solution, so take new numbers to earn the points.");
    } else if (!hasEarnedPoints) {
      awardPoints();
      saveProgressFlag(`earned:${problemIndex}`);
    }
    showSolution();
  }

  outputs.checkButton.addEventListener("click", checkAnswer);
  outputs.answer.addEventListener("keydown", event => {
    if (event.key === "Enter") checkAnswer();
  });
  outputs.answer.addEventListener("input", () => outputs.feedback.replaceChildren());
  outputs.hintButton.addEventListener("click", showNextHint);
  outputs.solutionButton.addEventListener("click", showSolution);
  outputs.nextVariantButton.addEventListener("click", showNextVariant);
  showNextVariant();
  if (progress[`earned:${problemIndex}`]) awardPoints();
}

readEmbeddedJson("problems").forEach(bindProblem);

document.getElementById("reset-progress").addEventListener("click", () => {
  try {
    localStorage.removeItem(STORAGE_KEY);
  } finally {
    location.reload();
  }
});

for (const optionButton of document.querySelectorAll(".quiz button")) {
  optionButton.addEventListener("click", () => {
    optionButton.setAttribute("aria-expanded", true);
    optionButton.nextElementSibling.firstElementChild.hidden = false;
  });
}
