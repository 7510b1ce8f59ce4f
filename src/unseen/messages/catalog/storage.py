"""Message templates: study directories, recipes and the test-set registry."""

from unseen.messages.rendering import Template

_TRUST_REMEDY = 'If you trust its author, open it with unseen.load(path, trusted=["{name}"]).'
_WRITE_FAILURE = "Cannot write the study {path}: {reason}. Any existing study is unchanged."

TEMPLATES: dict[str, Template] = {
    # Study directories.
    "study-locked": "Another run is writing the study {path}. Wait, or change {--study}.",
    "study-disk-full": _WRITE_FAILURE + " Free some disk space, or use another directory.",
    "study-not-writable": _WRITE_FAILURE + " Make it writable, or use another directory.",
    "study-not-readable": "Cannot read the study {path}: {reason}.",
    "study-not-found": "There is no study at {path}. Create one with {@select}.",
    "study-unfinished": "The study {path} is not finished. Run the same {@select} again.",
    "study-path-occupied": (
        "{path} exists and is not a study. Give another directory with {--study}."
    ),
    "study-format-too-new": (
        "The study {path} has format {format}, and this release reads up to format {max_format}. "
        "Upgrade unseen."
    ),
    "study-resumable": "The same call resumes from the checkpoint in {path}.",
    "study-corrupted": (
        "The study {path} is corrupted: {reason}. Restore it from a copy, or run {@select} again."
    ),
    # Reasons of "study-corrupted".
    "study-key-missing": "{key:quoted} is missing",
    "study-file-missing": "{file} is missing",
    "study-file-modified": "{file} has changed since it was written",
    "study-file-name-invalid": "{file} is not a valid file name in a study",
    "study-manifest-invalid": "{file} is truncated or is not valid JSON ({reason})",
    "study-recipe-invalid": "its recipe is not a model pipeline",
    # Recipes.
    "recipe-not-serializable": (
        "Cannot store {value} in a study, because it cannot be rebuilt from a name and parameters. "
        "Define it at the top level of a module, or keep the study in memory."
    ),
    "recipe-import-failed": (
        "This study needs {name}, which cannot be imported. Install or define it, or run "
        "{@select} again."
    ),
    "recipe-params-rejected": (
        "The installed {name} does not accept this study's parameters: {reason}. Install the "
        "versions that study.json lists, or run {@select} again."
    ),
    "recipe-untrusted-name": (
        "This study's model uses {name}, which would run when the model is fitted. " + _TRUST_REMEDY
    ),
    "recipe-untrusted-parameter": (
        "This study's model sets {parameter} of {name}, which could access files or the network. "
        + _TRUST_REMEDY
    ),
    # The registry.
    "registry-format-too-new": (
        "The test-set registry {path} has format {format}, and this release reads up to format "
        "{max_format}. Upgrade unseen."
    ),
    "registry-unusable": (
        "Cannot use the test-set registry {path}: {reason}. Without it, test rows could leak into "
        "selection. Repair or restore it, or set UNSEEN_HOME to another directory to start a new "
        "one."
    ),
    "registry-entry-not-found": (
        "The test-set registry has no entry {entry:quoted}. {@looks} lists the ID of each table "
        "and the number of each test evaluation."
    ),
}
