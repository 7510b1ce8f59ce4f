"""A pytest plugin that points scikit-learn's own tests at the drop-ins. See run_installed.py."""

from importlib import import_module

# The keys are modules of both `unseen` and `sklearn`.
REPLACED_NAMES = {
    "model_selection": [
        "GridSearchCV",
        "RandomizedSearchCV",
        "cross_validate",
        "cross_val_score",
        "cross_val_predict",
        "validation_curve",
        "learning_curve",
    ],
    "feature_selection": ["SequentialFeatureSelector"],
}


def pytest_collection_modifyitems(items):
    """Fail the run if a test module imported scikit-learn's own object."""
    for module in {item.module for item in items}:
        for package, names in REPLACED_NAMES.items():
            for name in set(names) & set(vars(module)):
                assert vars(module)[name] is getattr(import_module(f"unseen.{package}"), name)


def pytest_configure():
    # All drop-ins are imported first, so that they wrap scikit-learn's originals.
    unseen_modules = {package: import_module(f"unseen.{package}") for package in REPLACED_NAMES}
    for package, names in REPLACED_NAMES.items():
        sklearn_module = import_module(f"sklearn.{package}")
        for name in names:
            setattr(sklearn_module, name, getattr(unseen_modules[package], name))
