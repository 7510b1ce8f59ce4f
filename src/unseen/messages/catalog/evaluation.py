"""Message templates: candidate failures, reasons for fallback from a fast path, and splitters."""

from unseen.messages.rendering import Template

_CANDIDATE_FAILURES: dict[str, Template] = {
    "candidate-fit-raised": "{error_type}: {detail}",
    "candidate-coefficients-undetermined": (
        "it has more coefficients than a fold's training rows can determine"
    ),
    "fit-weights-unsupported": "{estimator} cannot be fitted with weights",
}

# Clauses, which `Route` joins with semicolons.
_FALLBACK_REASONS: dict[str, Template] = {
    # The estimator
    "fast-path-unregistered": "{estimator} has no fast path",
    "fast-path-subclass": "{estimator} is a subclass of {parent}, so it may override any behaviour",
    "fast-path-parameter": "{estimator} has no fast path with {parameter}={value}",
    "fast-path-alpha-and-c": "{estimator} has no fast path with both alpha and C",
    "fast-path-pairwise-input": "the input is a precomputed kernel or distance matrix",
    "fast-path-setup-failed": "the estimator could not be configured: {error}",
    "fast-path-pipeline-options": "the pipeline sets memory, verbose or transform_input",
    "fast-path-step-names": "the pipeline's step names are invalid",
    "fast-path-unknown-step": "the grid sets {parameter:quoted}, which belongs to no step",
    "fast-path-pipeline-structure": "the pipeline is not transformers followed by an estimator",
    "fast-path-no-shared-work": "the fits have no work in common",
    # The solver
    "fast-path-solver-stops-early": "{estimator} stops well short of its minimum with tol={tol}",
    "fast-path-not-converged": "{estimator} does not converge within max_iter={max_iter}",
    "fast-path-ill-conditioned": "the problem is too ill-conditioned for a fast path",
    "fast-path-some-ill-conditioned": "some fits are too ill-conditioned for a fast path",
    "fast-path-unsolved-fits": (
        "{fit_count:count fit} had to be refitted, for ill-conditioning or missing categories"
    ),
    "fast-path-raised": "the fast path raised {error_type}",
    "fast-path-lasso-slower": "coordinate descent is faster for so few alphas on so many columns",
    "fast-path-logistic-slower": "the estimator's own solver is faster for so many coefficients",
    "fast-path-near-ties": "{candidate_count} candidates tie up to rounding, and were refitted",
    # The data
    "fast-path-sparse-too-large": "the sparse matrix is too large to densify",
    "fast-path-sparse-solver": "the iterative solver for this sparse input has no fast path",
    "fast-path-kernel-input": "a shared kernel needs dense input of at most {max_rows:,} rows",
    "fast-path-more-columns-than-rows": "there are more columns than rows",
    "fast-path-single-class": "a fold's training rows hold only one class",
    "fast-path-too-many-neighbors": "there are too few rows for so many neighbours",
    "fast-path-large-offset": "the column means are too large for their standard deviations",
    "fast-path-too-many-terms": "the encoding has too many columns",
    "fast-path-encoding-sparse": "the input of the encoding is sparse",
    "fast-path-encoding-raised": "preprocessing all rows raised {error_type}",
    "fast-path-encoding-imputed-category": "each fold's imputed value is a separate category",
    "fast-path-input-type": "{argument} is a {type_name}",
    "fast-path-column-names": "the column names repeat, or only some of them are strings",
    "fast-path-inconsistent-input": "X and y do not match: {error}",
    "fast-path-target-type": "the target is not one column of numbers or classes",
    "fast-path-fit-params": "fit receives arguments other than the last step's sample_weight",
    "fast-path-invalid-weights": "sample_weight is not one positive number per row",
    "fast-path-invalid-splits": "the splits are not arrays of distinct row indices",
    "fast-path-not-partition": "the test subsets are not a partition of the rows",
    # The call
    "fast-path-global-config": "metadata routing or array API dispatch is enabled",
    "fast-path-argument": "{argument}={value} is left to scikit-learn",
    "fast-path-invalid-grid": "the grid is invalid: {error}",
    "fast-path-empty-grid": "the grid is empty",
    "fast-path-callbacks": "callbacks are set",
    "fast-path-custom-scorer": "the scorer is a custom callable, which may inspect the model",
    "fast-path-invalid-scorer": "the scorer is invalid: {error}",
    "fast-path-scorer-names": "the scorer names are invalid",
    "fast-path-multiple-scorers": "this function takes one scorer",
    "fast-path-scorer-weights": "the scorer may not accept sample_weight",
    "fast-path-nested-search": "each outer fold runs its own search",
    "fast-path-nested-default-scorer": "one of several scorers is the search's own score method",
}

_RANK_TRUNCATION: dict[str, Template] = {
    "rank-truncated": (
        "LinearRegression truncated the rank in {fit_count:count fit}, "
        "for example from {rank} to {truncated_rank}"
    ),
    "rank-truncated-warning": (
        "{fact}. These are its own results. To keep the full rank, scale the columns or lower tol."
    ),
}

_SPLITTER_ERRORS: dict[str, Template] = {
    "splitter-target-not-numeric": (
        "Cannot stratify: y is not one column of finite numbers. "
        "Pass such a y, or use StratifiedKFold for classes."
    ),
    "splitter-groups-missing": "GroupTimeSplit requires groups. Pass groups=, or use TimeSplit.",
    "splitter-time-column-missing": (
        "X has no column {column:quoted}. Set time to one of its columns, or to the timestamps."
    ),
    "splitter-time-type": (
        "Cannot order the rows by timestamps of type {dtype} with gap={gap}. "
        "Pass dates, or numbers with a numeric gap."
    ),
}

TEMPLATES: dict[str, Template] = (
    _CANDIDATE_FAILURES | _FALLBACK_REASONS | _RANK_TRUNCATION | _SPLITTER_ERRORS
)
