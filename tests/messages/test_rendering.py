import pickle
from copy import deepcopy

import pytest

from unseen.exceptions import InputError
from unseen.messages import Message, use_interface
from unseen.messages.rendering import render_template

VALUES = {"column": "unit price", "marker": "-9", "total": 1200, "names": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("template", "expected_python", "expected_cli"),
    [
        ("{--cv 3}", "cv=3", "--cv 3"),
        ("{--test-size}", "test_size=", "--test-size"),
        ("{--reseal}", "reseal=True", "--reseal"),
        ("{--drop $column}", 'drop="unit price"', "--drop 'unit price'"),
        ("{--na $marker}", 'na="-9"', "--na=-9"),
        ("{@test}", "study.test()", "`unseen test`"),
        ("{@select}", "unseen.select()", "`unseen select`"),
    ],
)
def test_options_are_spelled_for_the_interface(template, expected_python, expected_cli):
    with use_interface("cli"):
        assert render_template(template, VALUES) == expected_cli
    assert render_template(template, VALUES) == expected_python


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{total:count row}", "1,200 rows"),
        ("{total:count class/classes}", "1,200 classes"),
        ("{names:list 2}", '"a", "b" and 1 more'),
        ("{names:join}", "a, b, c"),
        ("{{{column:quoted}}}", '{"unit price"}'),
    ],
)
def test_format_specs(template, expected):
    assert render_template(template, VALUES) == expected


def test_values_are_not_parsed_as_templates():
    assert render_template("{column}", {"column": "{--cv} {x}"}) == "{--cv} {x}"


@pytest.mark.parametrize("message_type", [Message, InputError])
@pytest.mark.parametrize("copy", [deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_code_and_values(message_type, copy):
    original = message_type("output-file-exists", path="a.csv")
    copied = copy(original)
    assert (copied.code, copied.values) == ("output-file-exists", {"path": "a.csv"})
    assert str(copied) == str(original)
