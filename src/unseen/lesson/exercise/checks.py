"""Checks the four functions in validation.py. Run it with: python test_validation.py

It needs only the standard library, and there is nothing in it for you to change.
"""

import contextlib
import io
import math
import random
import sys
import traceback
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

type Namespace = dict[str, Any]
"""The global names that validation.py defines."""

type CommonMistakes = Sequence[tuple[Any, str]]
"""The result that each common mistake produces, with the advice for it."""


class CheckFailedError(Exception):
    """A function gave a wrong result. The message explains how."""


def is_equal(actual: Any, expected: Any) -> bool:
    if isinstance(expected, Real):
        if not isinstance(actual, Real):
            return False
        return math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-12)
    return type(actual) is type(expected) and actual == expected


def check_result(call: str, actual: Any, expected: Any, mistakes: CommonMistakes = ()) -> None:
    """Raise CheckFailedError unless `actual` equals `expected`, with any matching advice."""
    if is_equal(actual, expected):
        return
    mistakes = [*mistakes, (None, "Is a `return` missing? Printing a value does not return it.")]
    advice = next((advice for result, advice in mistakes if is_equal(actual, result)), "")
    raise CheckFailedError(f"{call} gave {actual!r}, not {expected!r}. {advice}".strip())


def check_predict(namespace: Namespace) -> None:
    predict = namespace["predict"]
    xor_advice = "In Python a power is **, and ^ is something else."
    mistakes = [
        (123, "The coefficients are read backwards: w[0] is the constant."),
        (3210, "The powers start at 1. Start them at 0, so that w[0] is the constant."),
        (21, "Only two coefficients are used. A model can have any number of them."),
        (1, "Only the first term is used. Is the `return` inside the loop?"),
        (300, "Only the last term is used. Add each term to the total."),
        (921, "The coefficient is raised to the power too. Raise only x."),
        (80, "x is multiplied by the power. Raise it to the power, with **."),
        (56, xor_advice),
        (59, xor_advice),
    ]
    check_result("predict([1, 2, 3], 10)", predict([1, 2, 3], 10), 321, mistakes)
    cases: list[tuple[list[float], float, float]] = [
        ([7], 3, 7),
        ([4, 5], 0, 4),
        ([0.5, -1, 0, 0, 2], -1.5, 12.125),
    ]
    for w, x, expected in cases:
        w_copy = list(w)
        check_result(f"predict({w}, {x})", predict(w_copy, x), expected)
        if w_copy != w:
            raise CheckFailedError("It changes the list w. Leave the model as it was given.")


def check_mse(namespace: Namespace) -> None:
    mse = namespace["mse"]
    data = [(1, 4), (2, 3), (3, 13), (4, 9)]
    mistakes = [
        (41, "That is the sum of the squared errors. Divide by their number to get the mean."),
        (41 / 3, "That divides by one less than the number of pairs. Divide by len(data)."),
        (41 / 2, "That is twice the mean. Divide by len(data), the number of pairs."),
        (10, "The result was rounded. Divide with /, not //."),
        (10.25**0.5, "That is the root of the mean squared error. Leave out the root."),
        *((result, "The errors are not squared.") for result in (2.25, 1.25, -1.25)),
        (1.5625, "That is the square of the mean error. Square each error first."),
        (0.25, "Only the first pair is used. Is the `return` inside the loop?"),
    ]
    check_result(f"mse([1, 2], {data})", mse([1, 2], list(data)), 10.25, mistakes)
    cases: list[tuple[list[float], list[tuple[float, float]], float]] = [
        ([2], [(9, 2.5)], 0.25),
        ([0, 0, 1], [(2, 4), (-3, 7)], 2),
    ]
    for w, pairs, expected in cases:
        check_result(f"mse({w}, {pairs})", mse(w, list(pairs)), expected)


def check_split(namespace: Namespace) -> None:
    for pair_count, seed, fractions in (
        (10, 1, {}),
        (12, 0, {}),
        (13, 2, {}),
        (20, 3, {"train": 0.5, "valid": 0.35}),
        (10, 4, {"train": 0.45, "valid": 0.25}),
        (10, 5, {"train": 0.7, "valid": 0}),
        (10, 6, {"train": 0.8, "valid": 0.2}),
    ):
        data = [(x, 7 * x % 5) for x in range(pair_count)]
        data_copy = list(data)
        global_random_state = random.getstate()
        subsets = namespace["split"](data_copy, seed, **fractions)
        if data_copy != data:
            raise CheckFailedError(
                "It changes the list that it was given: shuffle works in place. "
                "Shuffle a copy, such as list(data)."
            )
        if not isinstance(subsets, tuple | list) or list(map(type, subsets)) != [list] * 3:
            raise CheckFailedError(
                f"It gave {subsets!r}. Return three lists: training, validation, test."
            )
        check_subset_sizes(subsets, data, **fractions)
        check_shuffle_order([*subsets[0], *subsets[1], *subsets[2]], data, seed)
        if random.getstate() != global_random_state:
            raise CheckFailedError(
                "It resets the global random generator, which other code uses too. "
                "Use one of your own: random.Random(seed).shuffle."
            )


def check_subset_sizes(
    subsets: Any, data: list[Any], train: float = 0.6, valid: float = 0.2
) -> None:
    if sorted(pair for subset in subsets for pair in subset) != data:
        raise CheckFailedError(
            "Some pairs are lost or used twice. Start each part where the one before it ends, "
            "and give the test all that remain."
        )
    pair_count = len(data)

    def add_test_size(train_size: int, valid_size: int) -> list[int]:
        return [train_size, valid_size, pair_count - train_size - valid_size]

    train_size = round(pair_count * train)
    valid_size = round(pair_count * valid)
    truncated_train_size = int(pair_count * train)
    truncated_valid_size = int(pair_count * valid)
    valid_end = pair_count * (train + valid)
    use_round = "int() and // cut the fraction off. Use round(), which takes the nearest."
    mistakes = [
        (truncated_train_size, truncated_valid_size, use_round),
        (truncated_train_size, int(valid_end) - truncated_train_size, use_round),
        (truncated_train_size, valid_size, use_round),
        (train_size, truncated_valid_size, use_round),
        (train_size, round(valid_end) - train_size, "Round each size on its own."),
        (round(pair_count * 0.6), round(pair_count * 0.2), "Use the arguments train and valid."),
        (
            train_size,
            pair_count - train_size - valid_size,
            "Validation comes second, and the test last.",
        ),
    ]
    check_result(
        f"Counting the parts of {pair_count} pairs with train={train}, valid={valid}",
        [len(subset) for subset in subsets],
        add_test_size(train_size, valid_size),
        [(add_test_size(first, second), advice) for first, second, advice in mistakes],
    )


def check_shuffle_order(concatenated: list[Any], data: list[Any], seed: int) -> None:
    expected = list(data)
    random.Random(seed).shuffle(expected)
    if concatenated == data:
        raise CheckFailedError(
            "The pairs are still in their original order. Shuffle the copy, then slice it."
        )
    if concatenated != expected:
        raise CheckFailedError(
            "The order is not the one that the seed gives. Shuffle once, with "
            "random.Random(seed).shuffle, and return training, validation and test in that order."
        )


VALIDATION_PAIRS = [(1, 3), (2, 5), (3, 8)]
VALIDATION_MSE_BY_MODEL = {
    (5,): 13 / 3,
    (1, 2): 1 / 3,
    (0, 9): 566 / 3,
    (2, 1): 10 / 3,
    (900,): 2401298 / 3,
}


def check_choose(namespace: Namespace) -> None:
    def check_case(models: dict[str, list[int]], expected: str, mistakes: CommonMistakes) -> None:
        actual = namespace["choose"](dict(models), list(VALIDATION_PAIRS))
        check_result(f"choose({models}, {VALIDATION_PAIRS})", actual, expected, mistakes)

    mistakes = [
        ("steep", "That model has the highest error. Choose the lowest: min, not max."),
        ("flat", "That is just the first name. Compare the models' errors."),
        ("gentle", "That is just the last name. Keep the lowest error so far, and compare."),
        ([1, 2], "That is the right model. Return its name."),
        (1 / 3, "That is the lowest error. Return the name that goes with it."),
    ]
    check_case({"flat": [5], "line": [1, 2], "steep": [0, 9], "gentle": [2, 1]}, "line", mistakes)
    use_infinity = "Start from float('inf'), so that any error is lower."
    initial_value_mistakes = [(None, use_infinity), ("", use_infinity)]
    check_case({"b": [1, 2], "a": [5]}, "b", initial_value_mistakes)
    check_case({"far": [900]}, "far", initial_value_mistakes)


CHECKS = {"predict": check_predict, "mse": check_mse, "split": check_split, "choose": check_choose}
# A function that fails its check is replaced by a stub that handles only the later checks' inputs,
# so that one mistake is reported once.
STUBS: dict[str, Callable[..., float]] = {
    "predict": lambda w, x: {1: w[0], 2: w[0] + w[-1] * x, 3: x * x}[len(w)],
    "mse": lambda w, data: VALIDATION_MSE_BY_MODEL[tuple(w)],
}


def capture_failure(action: Callable[[], object], path: Path) -> str | None:
    """Call `action`, discarding its output, and describe its exception if it raises one."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            action()
    except CheckFailedError as error:
        return str(error)
    except NotImplementedError:
        return "Not written yet."
    except SyntaxError as error:
        return f"Python cannot read line {error.lineno}: {error.msg}."
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == str(path)]
        location = f" on line {line_numbers[-1]}" if line_numbers else ""
        hint = " In Python a power is **, not ^." if "for ^" in str(error) else ""
        return f"{type(error).__name__}{location}: {error}.{hint}"
    return None


def run_check(function_name: str, namespace: Namespace, path: Path) -> str | None:
    """Return a description of the function's first failure, or None if it passes."""
    if not callable(namespace.get(function_name)):
        return f"There is no function called {function_name}."
    return capture_failure(lambda: CHECKS[function_name](namespace), path)


def main(path: Path) -> int:
    """Check the file at `path`, print the results, and return the exit status."""
    sys.path.insert(0, str(path.parent))
    namespace: Namespace = {"__name__": path.stem, "__file__": str(path)}
    failure = capture_failure(
        lambda: exec(compile(path.read_bytes(), path, "exec"), namespace), path
    )
    if failure:
        print(f"{path.name} does not run, so nothing was checked. {failure}")
        return 1
    passed_count = 0
    for function_name in CHECKS:
        print(f"{function_name:8}", end="", flush=True)
        failure = run_check(function_name, namespace, path)
        print(f"FAIL  {failure}" if failure else "ok")
        if not failure:
            passed_count += 1
        elif function_name in STUBS:
            namespace[function_name] = STUBS[function_name]
    print(f"\n{passed_count} of {len(CHECKS)} functions pass.")
    return 0 if passed_count == len(CHECKS) else 1


def test_all_four_functions() -> None:
    assert main(Path(__file__).with_name("validation.py")) == 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("validation.py")))
