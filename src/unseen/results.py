"""The result record. The terminal, the JSON output and the stored study all hold this data.

Its keys are public, and part of the study format.
"""

from dataclasses import asdict, dataclass, field
from math import inf
from typing import Any, Literal, NotRequired, TypedDict

RECORD_FORMAT = 1

type Task = Literal["regression", "classification"]
type Params = dict[str, Any]


FINDING_CODES = (
    "target-leak",
    "strong-predictor",
    "identifier",
    "duplicate-rows",
    "near-duplicates",
    "oversampled",
    "hidden-group",
    "time-order",
    "pre-scaled",
    "pre-imputed",
    "train-test-overlap",
)

# A reference model's score with a leak and without it.
ScoreInflation = TypedDict("ScoreInflation", {"metric": str, "with": float, "without": float})


class Finding(TypedDict):
    code: str
    columns: list[str]
    action: str
    message: str
    price: NotRequired[ScoreInflation]
    rows: NotRequired[list[int]]
    """The input indices of the first 100 affected rows."""


class LeakageChecks(TypedDict):
    """The leakage checks, by finding code."""

    ran: list[str]
    not_run: dict[str, str]
    """The reason for each skipped check."""


class SplitKind(TypedDict):
    kind: str
    group: str | None
    time: str | None


class AuditRecord(TypedDict):
    target: str
    task: Task
    rows: dict[str, int]
    split: SplitKind
    findings: list[Finding]
    checks: LeakageChecks
    notes: list[str]


class RowCounts(TypedDict):
    read: int
    development: int
    test: int
    unused: int


class HoldoutHistory(TypedDict):
    reseals: int
    released: int
    """Development rows that were test rows in an earlier split."""
    chosen_before: int
    """Test rows that were development rows in an earlier split."""
    notes: list[str]


class SplitSummary(SplitKind):
    gap: float
    reason: str
    history: HoldoutHistory


class FoldSummary(TypedDict):
    scheme: str
    folds: int
    repeats: int
    reason: str


class LeaderboardEntry(TypedDict):
    """A candidate on the leaderboard. Scores are in the metric's own units and sign."""

    family: str
    params: Params
    train: float | None
    validation: float | None
    se: float | None
    tied: bool
    """Whether it is within two paired standard errors of the best."""
    route: str
    fold_scores: NotRequired[list[float | None]]
    reason: NotRequired[str]
    """Why it has no validation score."""
    partial_validation: NotRequired[float | None]
    """If it was pruned: its score on the folds that it ran."""
    partial_folds: NotRequired[int]
    """If it was pruned: the number of those folds."""


class EnsembleMember(TypedDict):
    family: str
    params: Params


class SelectedModel(TypedDict):
    family: str
    params: Params
    features: list[str]
    validation: float
    reason: str
    formula: NotRequired[str]
    coefficients: NotRequired[dict[str, float]]
    members: NotRequired[list[EnsembleMember]]
    """The models that a blend averages."""
    limits: NotRequired[dict[str, list[float]]]
    """By column, the range to which inputs are clipped. Dates are in days."""


class Estimate(TypedDict):
    value: float
    low: float
    high: float
    method: str


class ScoreSummary(TypedDict):
    """The usual scores of the task, by metric name. Undefined ones are absent."""

    scores: dict[str, float]
    score_intervals: dict[str, list[float]]
    """The bounds of each score's 95% confidence interval."""
    class_frequencies: dict[str, float] | None


class OperatingPoint(TypedDict):
    """The out-of-fold result of predicting the positive class above the probability `value`."""

    value: float
    precision: float | None
    """None if no row is flagged."""
    recall: float
    flagged_fraction: float


type ThresholdRule = Literal["default", "metric", "given", "costs", "f1"]


class DecisionThreshold(OperatingPoint):
    rule: ThresholdRule
    table: list[OperatingPoint]
    costs: NotRequired[list[float]]
    """Of a false positive and of a false negative."""
    expected_cost: NotRequired[float]
    """Per row."""


class ModelComparison(TypedDict):
    """A model's loss minus the selected model's, in the metric's units, with a 95% interval."""

    name: str
    difference: float
    low: float
    high: float


class FeatureStep(TypedDict):
    action: Literal["add", "remove"]
    column: str
    size: int
    """The number of selected columns after the step."""
    validation: float | None
    """The score at that size, with the search repeated inside each fold."""
    chosen: bool


type Verdict = Literal["underfit", "overfit", "balanced", "no-signal"]


class NextStep(TypedDict):
    action: Literal[
        "more-flexible", "simpler", "more-regularisation", "more-rows", "better-features"
    ]
    message: str


class ReferenceModel(TypedDict):
    """A model that only the diagnosis fitted, for comparison."""

    family: str
    params: Params
    validation: float


class FlexibilityCurve(TypedDict):
    """Scores along one hyperparameter of a family, from the simplest value to the most flexible."""

    family: str
    parameter: str
    held: Params
    values: list[float | None]
    train: list[float | None]
    validation: list[float | None]
    partial: list[bool]
    """Whether each candidate was pruned, so that its score is from a few folds."""
    best: int
    edge: Literal["smallest", "largest"] | None
    still_improving: bool


class LearningCurve(TypedDict):
    rows: list[int]
    train: list[float | None]
    validation: list[float | None]


class Forecast(TypedDict):
    rows: int
    value: float
    low: float
    high: float
    gain: float
    """The fraction of the loss that those rows would remove."""


class Decomposition(TypedDict):
    """Squared bias and noise are None unless repeated inputs or `truth` separate them."""

    loss: Literal["mse", "brier"]
    total: float
    variance: float
    bias_and_noise: float
    squared_bias: float | None
    noise: float | None
    noise_from: str | None
    noise_at_most: float
    method: str


class DiagnosisRecord(TypedDict):
    verdict: Verdict
    summary: str
    evidence: list[str]
    cautions: list[str]
    next_step: NextStep
    parameters: int | None
    rows_per_parameter: float | None
    references: list[ReferenceModel]
    flexibility: list[FlexibilityCurve]
    learning_curve: LearningCurve
    twice_the_rows: Forecast | None
    decomposition: Decomposition | None


class DiagnosedModel(DiagnosisRecord):
    """The record of `unseen.diagnose`."""

    model: str
    metric: str
    rows: int
    sealed: int
    """Rows that were left out, because they are registered test rows."""
    folds: str
    train: float | None
    estimate: Estimate
    baseline: float


class RunProvenance(TypedDict):
    command: str
    """The command, or the Python call, that repeats the run."""
    versions: dict[str, str]


class StreamingSummary(TypedDict):
    path: str | None
    fingerprint: str
    sample_rows: int
    streamed: list[str]
    """The families that were trained on all training rows."""
    sampled: list[str]
    """The families that were trained on the sample."""
    validated_on: Literal["all", "sample"]


type EffectDirection = Literal["increasing", "decreasing", "mixed"]


class ColumnEffect(TypedDict):
    column: str
    value: float
    """The mean absolute change of the prediction, or probability, when the column is shuffled."""
    direction: EffectDirection | None
    """None for categories, text, a multiclass target, or no effect."""


class StudyRecord(TypedDict):
    format: int
    task: Task
    target: str
    classes: list[Any] | None
    positive: Any
    metric: str
    study: str | None
    seed: int
    rows: RowCounts
    split: SplitSummary
    cv: FoldSummary
    leaderboard: list[LeaderboardEntry]
    skipped: dict[str, str]
    """The families that were skipped, with the reasons."""
    baseline: float
    beats_baseline: bool
    chosen: SelectedModel
    estimate: Estimate
    scores: NotRequired[dict[str, float]]
    """This and the next two keys are the selected model's out-of-fold `ScoreSummary`."""
    score_intervals: NotRequired[dict[str, list[float]]]
    class_frequencies: NotRequired[dict[str, float]]
    threshold: NotRequired[DecisionThreshold]
    """For two classes, if the model predicts probabilities."""
    comparisons: NotRequired[list[ModelComparison]]
    feature_path: list[FeatureStep]
    feature_frequency: NotRequired[dict[str, float]]
    """After a feature search: the fraction of folds that selected each column."""
    findings: list[Finding]
    checks: LeakageChecks
    notes: list[str]
    """How the table was read, and each default that was taken, with its reason."""
    fit: Literal["development", "all"]
    """The rows that the model was fitted on."""
    reused: int
    """Fits, each of one candidate on one fold, restored from a checkpoint."""
    importance: NotRequired[list[ColumnEffect]]
    diagnosis: NotRequired[DiagnosisRecord]
    run: NotRequired[RunProvenance]
    streaming: NotRequired[StreamingSummary]
    """For a table that was not held in memory."""
    test: NotRequired[dict[str, Any]]


@dataclass(frozen=True)
class HeldOutScore:
    """The selected model's score on the test rows.

    Attributes
    ----------
    metric : str
    value, low, high : float
        The score and its 95% confidence interval.
    rows : int
        The number of test rows.
    looks : int
        The number of evaluations of these rows.
    first : dict or None
        After a second evaluation: the model, time and score of the first.
    too_small : bool
        Whether the test set is too small to be informative.
    notes : list of str
    scores : dict of str to float
        The usual scores of the task, by metric name.
    score_intervals : dict of str to [float, float]
        The 95% confidence interval of each.
    class_frequencies : dict of str to float, or None
        Each class's fraction of the test rows.
    """

    metric: str
    value: float
    low: float
    high: float
    rows: int
    looks: int
    first: dict[str, Any] | None
    too_small: bool
    notes: list[str]
    scores: dict[str, float] = field(default_factory=dict)
    score_intervals: dict[str, list[float]] = field(default_factory=dict)
    class_frequencies: dict[str, float] | None = None

    def __repr__(self) -> str:
        score = f"{self.metric} {self.value:.4g}, 95% interval {self.low:.4g} to {self.high:.4g}"
        counts = f"rows={self.rows}, looks={self.looks}"
        return "\n".join([f"HeldOutScore({score}, {counts})", *self.notes])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def get_entry_score(entry: LeaderboardEntry) -> float | None:
    """Return the validation score, or the partial score of a pruned candidate."""
    return entry.get("partial_validation", entry["validation"])


def get_entry_rank(entry: LeaderboardEntry, higher_is_better: bool) -> tuple[float, float]:
    """Return a sort key, best first. Scores are comparable only on the same number of folds."""
    score = get_entry_score(entry)
    if score is None:
        return inf, inf
    return -entry.get("partial_folds", inf), -score if higher_is_better else score


def is_selected_entry(entry: LeaderboardEntry, record: StudyRecord) -> bool:
    selected = record["chosen"]
    return (entry["family"], entry["params"]) == (selected["family"], selected["params"])
