"""The catalog and its call sites agree."""

import ast
import re
from collections import Counter
from pathlib import Path

import unseen
from unseen.messages.catalog import AREAS, TEMPLATES

SOURCE_ROOT = Path(unseen.__file__).parent
CATALOG_ROOT = SOURCE_ROOT / "messages" / "catalog"
SYNTAX_TREES = {
    path: ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE_ROOT.rglob("*.py")
}
PRESENTATION_MODULES = {"cli", "lesson", "messages", "reporting"}


def find_nodes(node_type):
    for path, tree in SYNTAX_TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, node_type):
                yield path, node


def find_coded_class_names():
    names = {"Message", "CodedError"}
    bases = {node.name: set(map(ast.unparse, node.bases)) for _, node in find_nodes(ast.ClassDef)}
    while subclasses := {name for name in bases if bases[name] & names} - names:
        names |= subclasses
    return names


def find_coded_calls():
    class_names = find_coded_class_names()
    for path, call in find_nodes(ast.Call):
        if ast.unparse(call.func) in class_names and call.args:
            yield f"{path.relative_to(SOURCE_ROOT)}:{call.lineno}", call


def get_field_names(template):
    fields = re.findall(r"\{([^{}]+)\}", template.replace("{{", "").replace("}}", ""))
    plain_names = {field.partition(":")[0] for field in fields if field[0] not in "-@"}
    return plain_names | {name for field in fields for name in re.findall(r"\$(\w+)", field)}


def test_codes_are_unique_across_areas():
    counts = Counter(code for area in AREAS for code in area.TEMPLATES)
    assert [code for code, count in counts.items() if count > 1] == []


def test_call_sites_supply_every_field_of_a_known_code():
    problems = []
    checked_count = 0
    for location, call in find_coded_calls():
        code = call.args[0]
        if isinstance(code, ast.JoinedStr):
            problems.append((location, "the code is not a literal"))
        if not isinstance(code, ast.Constant):
            continue
        checked_count += 1
        template = TEMPLATES.get(code.value)
        given_names = {keyword.arg for keyword in call.keywords}
        if template is None:
            problems.append((location, code.value))
        elif isinstance(template, str) and None not in given_names:
            problems += [(location, name) for name in get_field_names(template) - given_names]
    assert problems == []
    assert checked_count > 200


def test_every_code_is_used():
    literals = {
        node.value
        for path, node in find_nodes(ast.Constant)
        if not path.is_relative_to(CATALOG_ROOT)
    }
    assert sorted(TEMPLATES.keys() - literals) == []


def test_flags_are_spelled_only_by_the_presentation_layer():
    docstrings = {id(node.value) for _, node in find_nodes(ast.Expr)}
    offenders = [
        f"{path.name}:{node.lineno}"
        for path, node in find_nodes(ast.Constant)
        if path.relative_to(SOURCE_ROOT).parts[0] not in PRESENTATION_MODULES
        if isinstance(node.value, str) and id(node) not in docstrings
        if re.search(r"(?<![\w-])(?<!var\()--[a-z]{2}", node.value)
    ]
    assert offenders == []
