"""Message templates: model families, the search and the Dask cluster."""

from unseen.messages.rendering import Template

_RESUME_ADVICE = (
    "Restart it. With a study directory, the same call resumes from the completed fits."
)
_EXAMPLE_ADDRESS = "tcp://127.0.0.1:8786"

TEMPLATES: dict[str, Template] = {
    # Requested models.
    "models-empty": "The list of models is empty. Name at least one, or omit {--models}.",
    "model-invalid": (
        "Cannot use the model {model:quoted}: {error}\n"
        "Pass a scikit-learn estimator, or a pair (estimator, {{parameter: [values]}})."
    ),
    "model-task-unsupported": (
        "The model {model:quoted} does not support {task}. "
        "Set {--task}, or choose from: {choices:join}."
    ),
    "model-too-large": (
        "The model {model:quoted} is too large for this table: {reason}. "
        "Use fewer rows or columns, lower {--jobs} or {--degrees}, or choose another model."
    ),
    "degree-too-many-terms": (
        "Degree {degree} on {column_count:count column} gives {term_count:,.0f} terms, and the "
        "limit is {max_terms:,}. Lower {--degrees}, or remove columns with {--drop}."
    ),
    "no-feature-columns-left": (
        "No feature column remains: all are constant, dropped or have another role. "
        "Add a feature column, or name fewer columns in {--drop}, {--group} and {--id}."
    ),
    # Why a family is skipped. Each is a clause that follows "because".
    "family-skipped-too-many-rows": "it is slow above {max_rows:,} rows",
    "family-skipped-too-few-rows": "it needs at least {min_rows:,} rows",
    "family-skipped-too-few-columns": "there are too few columns to select among",
    "family-skipped-plain-columns": "no column holds text, dates or very many levels",
    "family-skipped-underdetermined": "there are more terms than rows",
    "family-skipped-screening-unnecessary": "there are enough rows to use every column",
    "family-skipped-kernel-rows": (
        "a kernel machine supports up to {max_rows:,} rows, and a fold has {row_count:,}"
    ),
    "family-skipped-memory": "it needs {shortfall}",
    "family-skipped-budget": "it would exceed the time budget",
    # Candidates.
    "candidate-not-finite": "its predictions or scores are not finite",
    "candidate-pruned": "it was pruned after {fold_count:count fold}",
    "candidate-failure-count": "{count} because {reason}",
    "candidates-failed": (
        "{failed_count} of {candidate_count} candidates could not be validated: {reasons}."
    ),
    "all-candidates-failed": "{summary} Try simpler {--models} or lower {--degrees}.",
    # The selection and its estimate.
    "selected-best-score": "the best validation {metric}",
    "selected-within-standard-error": (
        "simpler than the best, and within a paired standard error of it"
    ),
    "selected-ensemble": (
        "the average of these, as it beats each single model by more than the rule's margin"
    ),
    "estimate-method": (
        "cross-validation of the selection: repeated without each part of the rows, and scored "
        "on that part"
    ),
    # Notes.
    "budget-truncated-family": (
        "The time budget allowed {evaluated_count} of the {candidate_count} candidates of {family}."
    ),
    "single-validation-block": (
        "Only one group or period was validated, so the interval does not apply to any other."
    ),
    "warnings-summary": "{count:count warning}: {warning}",
    "warning-not-converged": "a fit stopped before it converged",
    # The Dask cluster.
    "cluster-dask-missing": (
        "{--scheduler} requires Dask, which is not installed. "
        'In a clone, run: pip install ".[cluster]"'
    ),
    "cluster-scheduler-invalid": (
        "{--scheduler} is {scheduler}. "
        f"Pass an address such as {_EXAMPLE_ADDRESS} or, in Python, a Dask Client."
    ),
    "cluster-address-invalid": (
        "{address:quoted} is not a valid address: {error}. "
        f"Pass one such as {_EXAMPLE_ADDRESS}."
    ),
    "cluster-unreachable": (
        "No Dask scheduler responds at {address}. "
        "Start one with `dask scheduler`, or check the address."
    ),
    "cluster-client-closed": "The Dask Client is closed. Pass an open one, or a scheduler address.",
    "cluster-no-workers": (
        "The scheduler at {address} has no workers. Start some with `dask worker {address}`."
    ),
    "cluster-package-missing": (
        "The worker at {worker} cannot import {package}. "
        "Install {package} {expected_version} on every worker."
    ),
    "cluster-version-mismatch": (
        "The worker at {worker} has {package} {version}. "
        "Install {package} {expected_version} on every worker."
    ),
    "cluster-model-unpicklable": (
        "A model cannot be sent to the workers: {error}. Run it without {--scheduler}."
    ),
    "cluster-model-code-missing": (
        "A worker cannot load a model's code: {error}. Install it on every worker."
    ),
    "cluster-workers-killed": (
        "One task has terminated several workers in turn, probably by exhausting their memory. "
        "Give each worker more memory, or fewer threads."
    ),
    "cluster-connection-lost": f"The connection to the cluster was lost. {_RESUME_ADVICE}",
    "cluster-workers-lost": f"The cluster has lost all its workers. {_RESUME_ADVICE}",
}
