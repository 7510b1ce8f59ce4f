"""The interface of a fast path, and the checks that fast paths share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from unseen._typing import FloatArray
from unseen.estimators.fitting import FoldContext, fit_pipeline
from unseen.exceptions import CodedError

_MAX_DENSIFIED_CELLS = 20_000_000
# Above this size and below this density, a sparse solver is faster than any dense one.
_MAX_LOW_DENSITY_CELLS = 1_000_000
_MIN_DENSITY = 0.01

type Responses = dict[str, np.ndarray]
"""What a fitted estimator would return, by the name of a method such as "predict"."""

type PredictFunction = Callable[[Any, Collection[str]], Sequence[Responses | None]]
"""Maps rows and method names to each estimator's responses, or None if it must be refitted."""

type ParameterCheck = Callable[[Any], bool]


class FastPathUnsupportedError(CodedError):
    """A fast path does not apply. The message gives the reason for the fallback."""


@dataclass(frozen=True)
class FoldData:
    """A fold's training rows after preprocessing."""

    X: Any
    y: np.ndarray
    context: FoldContext
    verification_fits: dict[int, Any] = field(default_factory=dict)
    """The models that `FastPath.verify` fitted, by the `id` of the unfitted estimator."""
    shared_state: dict[str, Any] | None = None
    """State that a fast path writes on the first fold, which then runs before all others."""

    @property
    def sample_weight(self) -> FloatArray | None:
        return self.context.sample_weight

    def fit_estimator(self, estimator: Any) -> Any:
        """Return a clone of `estimator`, fitted on these rows by its own `fit` method."""
        return fit_pipeline(clone(estimator), self.X, self.y, self.context)


@dataclass(frozen=True, eq=False)
class FastPath:
    """A way to fit, in one computation, estimators that differ only in `path_parameters`.

    Parameters
    ----------
    name : str
        The documented route name.
    path_parameters : tuple of str
    fit : callable
        Fits the unfitted estimators on a fold. It may raise `FastPathUnsupportedError`.
    parameter_checks : mapping
        The supported values of each parameter. Those that an estimator lacks are skipped.
    verify : callable, optional
        Raises `FastPathUnsupportedError` if the estimators' own solver would stop well short of
        the solution that `fit` finds.
    """

    name: str
    path_parameters: tuple[str, ...]
    fit: Callable[[Sequence[Any], FoldData], PredictFunction]
    parameter_checks: Mapping[str, ParameterCheck] = field(default_factory=dict)
    verify: Callable[[Sequence[Any], FoldData, PredictFunction], None] | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        # `REFIT` is compared by identity, so it is pickled by reference.
        return "REFIT" if self is REFIT else super().__reduce_ex__(protocol)

    def fit_verified(self, estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
        """Run `verify` and `fit`. The fit is deferred, since verification may fail without it."""
        fit_once = cache(lambda: self.fit(estimators, fold))
        if self.verify:
            self.verify(estimators, fold, lambda X, methods: fit_once()(X, methods))
        return fit_once()


def _fit_individually(estimators: Sequence[Any], fold: FoldData) -> PredictFunction:
    models = [fold.fit_estimator(estimator) for estimator in estimators]
    return lambda X, methods: [call_prediction_methods(model, X, methods) for model in models]


REFIT = FastPath("refit", (), _fit_individually)
"""The fallback, which shares no work."""


def call_prediction_methods(model: Any, X: Any, methods: Collection[str]) -> Responses:
    return {method: getattr(model, method)(X) for method in methods}


def build_responses(means: FloatArray, classes: np.ndarray | None) -> Responses:
    """Build responses from mean targets of shape (n_rows, 1), or from class probabilities."""
    if classes is None:
        return {"predict": means[:, 0]}
    return {"predict_proba": means, "predict": classes[means.argmax(axis=1)]}


def make_parameter_error(estimator: Any, parameter: str) -> FastPathUnsupportedError:
    """Return the error for a value of `parameter` that no fast path supports."""
    return FastPathUnsupportedError(
        "fast-path-parameter",
        estimator=type(estimator).__name__,
        parameter=parameter,
        value=repr(getattr(estimator, parameter)),
    )


def make_cache_key(value: Any, ignored_parameters: Sequence[str] = ()) -> Any:
    """Return a key that is equal for unfitted estimators, or lists of them, configured alike."""
    if value is None or isinstance(value, str | Real | type):
        return type(value).__name__, value
    if isinstance(value, dict):
        return tuple(map(make_cache_key, value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(make_cache_key, value))
    if not hasattr(value, "get_params"):
        return id(value)
    # `vars` is ten times faster, where the attributes are known to be the parameters.
    has_plain_attributes = type(value).__module__.startswith(("sklearn.", "unseen."))
    params = vars(value) if has_plain_attributes else value.get_params(deep=False)
    param_keys = (
        (name, make_cache_key(param))
        for name, param in params.items()
        if name not in ignored_parameters
    )
    return type(value), *param_keys


def convert_to_dense(X: Any) -> FloatArray:
    """Return `X` as a dense matrix of finite floats, in float32 only if it already is."""
    if sparse.issparse(X):
        cell_count = X.shape[0] * X.shape[1]
        is_low_density = cell_count > _MAX_LOW_DENSITY_CELLS and X.nnz < _MIN_DENSITY * cell_count
        if cell_count > _MAX_DENSIFIED_CELLS or is_low_density:
            raise FastPathUnsupportedError("fast-path-sparse-too-large")
        X = X.toarray()
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and np.isfinite(X.sum()):
        return X
    return check_array(X, dtype=[np.float64, np.float32])


def get_numeric_matrix(X: Any) -> FloatArray | None:
    """Return `X` as finite floats, or None if it is sparse or holds anything else."""
    if sparse.issparse(X):
        return None
    try:
        return convert_to_dense(X)
    except TypeError, ValueError:
        return None


def is_one_of(value: Any, *choices: Any) -> bool:
    """Whether `value` has the type and the value of one of `choices`. Safe for arrays."""
    return any(type(value) is type(choice) and value == choice for choice in choices)


def make_choice_check(*choices: Any) -> ParameterCheck:
    return lambda value: is_one_of(value, *choices)


def is_boolean(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_positive_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def is_nonnegative_number(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def is_positive_number(value: Any) -> bool:
    return is_nonnegative_number(value) and value > 0


def is_random_state(value: Any) -> bool:
    is_seed = isinstance(value, Integral) and 0 <= int(value) < 2**32
    return value is None or is_seed or isinstance(value, np.random.RandomState)
