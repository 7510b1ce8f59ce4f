"""Message templates of the export and its model card."""

from unseen.messages.rendering import Template

TEMPLATES: dict[str, Template] = {
    "export-directory-exists": "{path} already exists. Export to a directory that does not exist.",
    "export-local-code": (
        "The model uses code from the module {module:quoted}, which is not part of an installed "
        "distribution. Move that code into a package, install it, and select the model again."
    ),
    "export-serialization-failed": (
        "Cannot store the fitted model without pickle: {error}. Use estimators that skops supports."
    ),
    "card-model": "The {task} model is {model}.",
    "card-classes": "Its classes are {classes:list 200}.",
    "card-thresholds": (
        "It predicts the class whose score is the largest multiple of its threshold: "
        "{thresholds:join}."
    ),
    "card-split": "Rows are split {split}. {rows}.",
    "card-not-tested": "The model has not been evaluated on test rows.",
    "card-stores-rows": (
        "The model stores encoded training rows, as neighbors or kernel centers. Protect this "
        "directory as you do the training table."
    ),
    "card-stores-no-rows": (
        "No neighbors or kernel centers are stored. Fitted parameters, such as column ranges and "
        "the values of small tree leaves, can still equal individual training values."
    ),
    "card-stores-vocabulary": "The model stores a vocabulary of terms from the training text.",
    "card-stores-categories": "The model stores the distinct values of {columns:list 200}.",
}
