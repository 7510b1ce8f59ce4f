"""The exercise's worked solution, in plain Python.

A model is a list of polynomial coefficients in ascending order of power.
"""

import random
from collections.abc import Iterable, Mapping, Sequence

from unseen.exceptions import InputError

type Coefficients = Sequence[float]
type Pair = tuple[float, float]


def predict(w: Coefficients, x: float) -> float:
    """Evaluate the polynomial ``w[0] + w[1]*x + w[2]*x**2 + ...``.

    Parameters
    ----------
    w : sequence of float
        The coefficients, starting with the constant.
    x : float

    Returns
    -------
    float
    """
    return sum(coefficient * x**power for power, coefficient in enumerate(w))


def mse(w: Coefficients, data: Iterable[Pair]) -> float:
    """Compute a polynomial's mean squared error.

    Parameters
    ----------
    w : sequence of float
        The coefficients, starting with the constant.
    data : iterable of (x, y)
        At least one pair.

    Returns
    -------
    float
    """
    squared_errors = [(predict(w, x) - y) ** 2 for x, y in data]
    if not squared_errors:
        raise InputError("lesson-data-empty")
    return sum(squared_errors) / len(squared_errors)


def split(
    data: Iterable[Pair], seed: int, train: float = 0.6, valid: float = 0.2
) -> tuple[list[Pair], list[Pair], list[Pair]]:
    """Split a shuffled copy of `data` into training, validation and test sets.

    Parameters
    ----------
    data : iterable of (x, y)
    seed : int
        The seed of the shuffle.
    train : float, default=0.6
        The fraction of pairs in the training set.
    valid : float, default=0.2
        The fraction of pairs in the validation set. The test set has the rest.

    Returns
    -------
    training, validation, test : list of (x, y)
    """
    if not (train >= 0 and valid >= 0 and train + valid <= 1 + 1e-9):
        raise InputError("lesson-fractions-invalid", train=train, valid=valid)
    pairs = list(data)
    random.Random(seed).shuffle(pairs)
    train_end = round(len(pairs) * train)
    validation_end = train_end + round(len(pairs) * valid)
    return pairs[:train_end], pairs[train_end:validation_end], pairs[validation_end:]


def choose[Name](models: Mapping[Name, Coefficients], valid: Sequence[Pair]) -> Name:
    """Select the model with the lowest validation error.

    Parameters
    ----------
    models : mapping
        The coefficients of each model, by name.
    valid : sequence of (x, y)
        The validation set.

    Returns
    -------
    name
        A key of `models`. In a tie, the first.
    """
    if not models:
        raise InputError("lesson-models-empty")
    return min(models, key=lambda name: mse(models[name], valid))
