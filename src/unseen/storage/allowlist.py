"""The classes, functions and parameters that a stored recipe may use.

None of them runs the study author's code, or accesses a file or the network during `fit`. Anything
else must be listed by name in `trusted`.
"""

import re
from collections.abc import Collection, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from unseen.exceptions import StudyError

# Importing a module runs it, so the name is checked before the import.
_ALLOWED_NAME_PATTERN = re.compile(
    r"(sklearn\.(?!conftest|externals|tests|utils)[a-z][a-z_]*(\.kernels|\.text)?"
    r"|unseen\.estimators|numpy|scipy\.special|builtins)\.[A-Za-z]\w*"
    r"|lightgbm\.LGBM(Classifier|Regressor)"
)
_NON_ESTIMATOR_PREFIXES = ("sklearn.model_selection.", "sklearn.gaussian_process.kernels.")
_SCORE_FUNCTION_PATTERN = re.compile(r"sklearn\.feature_selection\.([fr]_\w+|chi2|mutual_info_\w+)")
_ALLOWED_VALUES = (int, float, str, bool, object, np.mean, np.median, np.max)
# `memory` writes files and loads pickles, `input` reads files, and a search can set any parameter.
_UNSAFE_PARAMS = {"memory", "input", "param_grid", "param_distributions"}
# LightGBM has about 300 parameter names, some of which refer to files or to other machines.
_LIGHTGBM_PARAM_PATTERN = re.compile(
    r"boosting(_type)?|objective|class_weight|importance_type|metric|n_estimators|n_jobs|verbose"
    r"|verbosity|random_state|(\w+_)?seed|deterministic|force_(col|row)_wise|learning_rate"
    r"|num_(leaves|threads|iterations|class)|max_(depth|bin|delta_step|drop|cat_\w+)|min_\w+"
    r"|subsample(_freq|_for_bin)?|colsample_by(tree|node)|reg_(alpha|lambda)|lambda_l[12]"
    r"|(pos_|neg_)?bagging_(fraction|freq)|feature_(fraction(_bynode)?|pre_filter)|extra_trees"
    r"|path_smooth|linear_(tree|lambda)|cat_(l2|smooth)|categorical_(feature|column)|alpha|sigmoid"
    r"|is_unbalance|scale_pos_weight|boost_from_average|tweedie_variance_power|monotone_\w+"
    r"|(top|other|drop)_rate|skip_drop|data_sample_strategy|use_missing|zero_as_missing"
    r"|enable_bundle|is_enable_sparse|use_quantized_grad|histogram_pool_size"
)


def import_allowed_name(name: str, trusted: Collection[str], is_constructor: bool) -> Any:
    """Import the qualified `name`, or raise StudyError if it is neither allowed nor `trusted`.

    `is_constructor` is true if the recipe calls the object, and false if it is a parameter value.
    """
    if name in trusted or _ALLOWED_NAME_PATTERN.fullmatch(name):
        module_name, _, attribute = name.rpartition(".")
        try:
            imported = getattr(import_module(module_name), attribute)
        except (ImportError, AttributeError) as error:
            raise StudyError("recipe-import-failed", name=name) from error
        is_allowed = _is_allowed_class if is_constructor else _is_allowed_value
        if name in trusted or is_allowed(name, imported):
            return imported
    raise StudyError("recipe-untrusted-name", name=name)


def check_params(class_name: str, params: Mapping[str, Any], trusted: Collection[str]) -> None:
    """Raise StudyError if `params` could make an untrusted class access a file or the network."""
    if class_name in trusted:
        return
    for param, value in params.items():
        if class_name.startswith("lightgbm."):
            is_known = _LIGHTGBM_PARAM_PATTERN.fullmatch(param) is not None
            is_safe = is_known and _is_single_token(param, value)
        else:
            is_safe = param not in _UNSAFE_PARAMS
        if not is_safe:
            raise StudyError("recipe-untrusted-parameter", name=class_name, parameter=param)


def _is_allowed_class(name: str, value: Any) -> bool:
    if not isinstance(value, type):
        return False
    # A module also exposes the names that it imports, so the defining package is checked.
    if value.__module__.partition(".")[0] != name.partition(".")[0]:
        return False
    return (
        issubclass(value, BaseEstimator)
        or name.startswith(_NON_ESTIMATOR_PREFIXES)
        or name == "sklearn.compose.make_column_selector"
    )


def _is_allowed_value(name: str, value: Any) -> bool:
    is_dtype = isinstance(value, type) and issubclass(value, np.generic)
    return (
        is_dtype
        or isinstance(value, np.ufunc)
        or any(value is allowed for allowed in _ALLOWED_VALUES)
        or _SCORE_FUNCTION_PATTERN.fullmatch(name) is not None
    )


def _is_single_token(param: str, value: Any) -> bool:
    """LightGBM joins its parameters with spaces, so a space in a value would inject another."""
    if param == "class_weight" or isinstance(value, np.random.RandomState):
        return True  # These are never passed to the native library.
    if isinstance(value, list | tuple | np.ndarray):
        return all(_is_single_token(param, item) for item in value)
    return re.fullmatch(r"[\w.,+-]*", str(value)) is not None
