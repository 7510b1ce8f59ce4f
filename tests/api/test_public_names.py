"""The documented names, and the layout that keeps the package navigable."""

import inspect
from pathlib import Path

import pytest
from typer.main import get_command

import unseen
from unseen.cli import app

RELEASED_NAMES = {
    *("Audit", "DecisionNeeded", "Diagnosis", "Parts", "Study", "UnseenError", "__version__"),
    *("audit", "diagnose", "explore", "forget", "load", "looks", "select", "split"),
}
PUBLIC_FUNCTIONS = [
    value for name in unseen.__all__ if inspect.isfunction(value := getattr(unseen, name))
]
PACKAGE_ROOT = Path(unseen.__file__).parent


def test_released_names_are_exported():
    assert set(unseen.__all__) >= RELEASED_NAMES


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS, ids=lambda function: function.__name__)
def test_public_function_documents_each_parameter(function):
    for name, parameter in inspect.signature(function).parameters.items():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert name in function.__doc__


@pytest.mark.parametrize("name", ["select", "audit", "split", "explore"])
def test_every_command_option_is_a_python_keyword(name):
    option_names = {parameter.name for parameter in get_command(app).commands[name].params}
    command_only_names = {"as_json", "no_open", "out", "strict", "verbose"}
    keywords = inspect.signature(getattr(unseen, name)).parameters
    assert option_names - command_only_names <= keywords.keys()


def test_layout_has_few_packages_and_no_long_flat_list():
    assert len(list(PACKAGE_ROOT.glob("*/__init__.py"))) <= 15
    module_counts = {
        str(path.parent): len(list(path.parent.glob("*.py"))) - 1
        for path in PACKAGE_ROOT.rglob("__init__.py")
    }
    assert {package: count for package, count in module_counts.items() if count > 20} == {}
