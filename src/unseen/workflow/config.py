"""The options of `select`, validated before any work starts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

from unseen._validation import validate_choice
from unseen.data import ReadOptions
from unseen.evaluation.metrics import METRICS
from unseen.exceptions import InputError
from unseen.messages import Message
from unseen.results import Task

ROLE_NAMES = ("target", "group", "time", "id", "weight")

_MAX_COST_RATIO = 1e12
_MAX_DEGREE = 30
_MAX_REPEATS = 1_000
_NUMBER_LIMIT = 2**31
_NUMERIC_OPTIONS = (  # Name, type and minimum.
    ("repeats", Integral, 1),
    ("max_features", Integral, 1),
    ("jobs", Integral, 1),
    ("seed", Integral, 0),
    ("gap", Real, 0),
    ("budget", Real, 0),
    ("test_size", Real, 0),
)
_DEGREE_RANGE_PATTERN = re.compile(r"\s*(\d{1,2})\s*(?:-\s*(\d{1,2})\s*)?")


@dataclass
class SelectionConfig:
    """The keywords of `unseen.select`, which documents them.

    Each of `ROLE_NAMES` is the name or index of a column, or an array with a value for each row.
    """

    target: Any = None
    group: Any = None
    time: Any = None
    id: Any = None
    weight: Any = None
    gap: float = 0
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    split: Literal["auto", "random"] = "auto"
    task: Task | None = None
    metric: str | None = None
    positive: Any = None
    threshold: float | None = None
    costs: tuple[float, float] | None = None
    models: Sequence[str] | Mapping[str, Any] | None = None
    degrees: Sequence[int] | None = None
    cv: Literal["auto", "holdout", "loo"] | int = "auto"
    repeats: int | None = None
    test_size: float | None = None
    test: Any = None
    test_where: str | None = None
    reseal: bool = False
    rule: Literal["simplest", "lowest"] = "simplest"
    features: Literal["all", "forward", "backward", "floating"] = "all"
    max_features: int | None = None
    force: Sequence[str] = ()
    budget: float | None = None
    jobs: int | None = None
    scheduler: Any = None
    seed: int = 0
    read_options: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Build from this class's fields and those of `ReadOptions`. None means the default."""
        read_option_names = {option.name for option in fields(ReadOptions)}
        own_names = {option.name for option in fields(cls)} - {"read_options"}
        for name in keywords:
            validate_choice("option", name, own_names | read_option_names)
        keywords = {name: value for name, value in keywords.items() if value is not None}
        read_keywords = {name: keywords.pop(name) for name in read_option_names & set(keywords)}
        if "na" in read_keywords:
            read_keywords["na"] = tuple(_convert_to_list(read_keywords["na"]))
        return cls(**keywords, read_options=ReadOptions(**read_keywords))

    def __post_init__(self) -> None:
        self.drop = _convert_to_list(self.drop)
        self.keep = _convert_to_list(self.keep)
        self.force = _convert_to_list(self.force)
        if isinstance(self.models, str):
            self.models = [name.strip() for name in self.models.split(",")]
        if self.degrees is not None:
            self.degrees = _parse_degrees(self.degrees)
        if isinstance(self.cv, str) and self.cv.isdecimal():
            self.cv = int(self.cv)
        if self.jobs == -1:
            self.jobs = None
        self._validate_choices()
        self._validate_combinations()
        self._validate_numbers()
        self._parse_threshold_options()
        self.seed = int(self.seed)
        self.gap = float(self.gap)

    @property
    def has_repeats(self) -> bool:
        return (self.repeats or 1) > 1

    def _validate_choices(self) -> None:
        choices_by_option: dict[str, tuple[Any, Iterable[str]]] = {
            "split": (self.split, ("auto", "random")),
            "rule": (self.rule, ("simplest", "lowest")),
            "features": (self.features, ("all", "forward", "backward", "floating")),
            "task": (self.task or "regression", ("regression", "classification")),
            "metric": (self.metric or "rmse", METRICS),
        }
        if not isinstance(self.cv, Integral):
            cv_choices = ("auto", "holdout", "loo", Message("fold-count-placeholder"))
            choices_by_option["cv"] = (self.cv, cv_choices)
        for option, (value, choices) in choices_by_option.items():
            validate_choice(Message("option-value-noun", option=option), value, list(choices))
        if self.reseal not in (True, False):
            raise InputError("reseal-not-boolean", value=repr(self.reseal))

    def _validate_combinations(self) -> None:
        if self.features == "all" and (self.force or self.max_features is not None):
            raise InputError("feature-options-without-search")
        if sum(value is not None for value in (self.test_size, self.test, self.test_where)) > 1:
            raise InputError("test-options-conflict")
        if self.gap and self.time is None:
            raise InputError("gap-option-without-time")

    def _parse_threshold_options(self) -> None:
        if self.threshold is not None and self.costs is not None:
            raise InputError("threshold-and-costs")
        if self.costs is not None:
            self.costs = _parse_costs(self.costs)
        if self.threshold is not None:
            if not (isinstance(self.threshold, Real) and 0 < float(self.threshold) < 1):
                raise InputError("threshold-invalid", value=repr(self.threshold))
            self.threshold = float(self.threshold)

    def _validate_numbers(self) -> None:
        for option, number_type, minimum in _NUMERIC_OPTIONS:
            value: Any = getattr(self, option)
            if value is None:
                continue
            if not (isinstance(value, number_type) and minimum <= float(value) < _NUMBER_LIMIT):
                is_too_large = isinstance(value, Real) and float(value) >= _NUMBER_LIMIT
                raise InputError(
                    "option-out-of-range",
                    option=option,
                    value=repr(value),
                    is_integer=number_type is Integral,
                    minimum=minimum,
                    limit=_NUMBER_LIMIT if is_too_large else None,
                )
        if self.repeats and self.repeats > _MAX_REPEATS:
            raise InputError("repeats-above-limit", value=self.repeats, maximum=_MAX_REPEATS)
        if self.test_size and self.test_size > 1 and self.test_size % 1:
            raise InputError("test-size-not-integer", value=self.test_size)


def _convert_to_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)


def _parse_costs(value: Any) -> tuple[float, float]:
    """Parse an ordered pair, or a string such as "1,10"."""
    error = InputError("costs-invalid", value=repr(value))
    if isinstance(value, Mapping | set | frozenset):
        raise error
    items = value.split(",") if isinstance(value, str) else _convert_to_list(value)
    try:
        first, second = map(float, items)
    except TypeError, ValueError:
        raise error from None
    if not (first > 0 and 1 / _MAX_COST_RATIO <= second / first <= _MAX_COST_RATIO):
        raise error
    return first, second


def _parse_degrees(value: Any) -> list[int]:
    """Expand an integer, a sequence, or a string such as "1-3,5"."""
    items = value.split(",") if isinstance(value, str) else _convert_to_list(value)
    ranges = [_parse_degree_range(str(item)) for item in items]
    degrees = [degree for degree_range in ranges for degree in degree_range]
    if not degrees or not all(ranges) or max(degrees) > _MAX_DEGREE:
        raise InputError("degrees-invalid", value=repr(value), maximum=_MAX_DEGREE)
    return degrees


def _parse_degree_range(text: str) -> range:
    """Return an empty range if `text` is invalid."""
    match = _DEGREE_RANGE_PATTERN.fullmatch(text)
    if match is None:
        return range(0)
    return range(int(match[1]), int(match[2] or match[1]) + 1)
