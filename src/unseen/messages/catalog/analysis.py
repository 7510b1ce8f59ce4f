"""Message templates of comparisons, prediction intervals and explanations."""

from unseen.messages.rendering import Template

TEMPLATES: dict[str, Template] = {
    "compare-too-few-studies": "A comparison needs at least 2 studies, but got {study_count}.",
    "compare-not-a-study": (
        "Argument {number} has type {type_name}. Give each study, or its path, as its own argument."
    ),
    "compare-unpaired": "Cannot pair {first:quoted} with {second:quoted}: {reason}",
    "compare-tasks": "one is a {first} and the other a {second}. Select both with one {--task}.",
    "compare-targets": (
        "their targets are {first:quoted} and {second:quoted}. Select both with one {--target}."
    ),
    "compare-rows": (
        "their rows or target values differ. Select both on the same rows, in the same order."
    ),
    "compare-classes": "their classes differ. Select both on the same rows.",
    "compare-weights": "their sample weights differ. Select both with the same {--weight}.",
    "compare-splits": (
        "their groups, time order or gap differ, so their scores measure different things. One is "
        "split {first} and the other {second}. Select both with the same {--group}, {--time} and "
        "{--gap}."
    ),
    "compare-too-few-rows": (
        "The studies share {row_count:count out-of-fold row}, and a comparison needs {minimum}. "
        "Select them on the same rows, with the same {--cv} and {--seed}."
    ),
    "compare-metric-invalid": (
        "{metric:quoted} is not a metric for this task. Set {--metric} to one of {choices:join}."
    ),
    "compare-metric-undefined": (
        "{metric:quoted} is undefined for the predictions of {name:quoted}. Set another {--metric}."
    ),
    "compare-rows-omitted": (
        "Only the {row_count:count row} that every study validated are compared."
    ),
    "compare-folds-differ": (
        "The folds differ, so part of the difference may come from the training rows. "
        "The same {--cv} and {--seed} avoid that."
    ),
    "explain-count-invalid": "{--explain} must be a number of columns, at least 1, but is {count}.",
    "interval-needs-regression": (
        "Prediction intervals need a numeric target, and {target:quoted} has classes. "
        "Use the class probabilities."
    ),
    "interval-level-invalid": (
        "The level of an interval must be above 0 and below 1, but is {level}. For 90%, give 0.9."
    ),
    "interval-too-few-rows": (
        "An interval at level {level} needs {minimum:count calibration row}, and the study has "
        "{row_count}. Lower the level, or select on more rows."
    ),
}
