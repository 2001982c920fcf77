"""Every notice that the source can give has a sentence, from the values that it is given."""

import ast
from pathlib import Path
from string import Formatter

import pytest

import ldscope
from ldscope import notices, thresholds
from ldscope.notices import Notice, notice

WORDINGS = notices._WORDINGS
SOURCE = [p for p in Path(ldscope.__file__).parent.rglob("*.py") if p.name != "notices.py"]
NODES = [node for path in SOURCE for node in ast.walk(ast.parse(path.read_bytes()))]


class Figure(float):
    """A figure, or a list of figures."""

    def __getitem__(self, index):
        return self


def needs(code, case):
    """The values that a sentence takes from its notice."""
    text = WORDINGS[code].sentence + WORDINGS[code].cases.get(case, "")
    fields = {name.partition("[")[0] for _, name, _, _ in Formatter().parse(text) if name}
    return fields - {"case", "blocks_flag", "scores_flag", "terms_flag", *vars(thresholds)}


@pytest.mark.parametrize("code", WORDINGS)
def test_each_code_and_case_is_used_and_makes_a_sentence(code):
    literals = {node.value for node in NODES if isinstance(node, ast.Constant)}
    assert literals >= {code, *WORDINGS[code].cases}
    for case in WORDINGS[code].cases or [None]:
        values = dict.fromkeys(needs(code, case), Figure(0.5)) | ({"case": case} if case else {})
        text = str(notice(code, **values | ({"text": "Said."} if "text" in values else {})))
        assert text.endswith(".") and "{" not in text, text


def test_each_call_gives_the_values_that_its_sentence_needs():
    checked = 0
    for call in (node for node in NODES if isinstance(node, ast.Call)):
        if getattr(call.func, "id", "") == "notice" and isinstance(call.args[0], ast.Constant):
            code, given = call.args[0].value, {word.arg: word.value for word in call.keywords}
            case = getattr(given.get("case"), "value", None)
            assert ("case" in given) == bool(WORDINGS[code].cases), code
            cases = [case] if isinstance(case, str) else WORDINGS[code].cases or [None]
            assert {*cases} <= {None, *WORDINGS[code].cases}, code
            assert None in given or any(needs(code, c) <= given.keys() for c in cases), code
            checked += 1
    assert checked > 40


@pytest.mark.parametrize(("code", "values"), [("later", {"x": 1}), ("h2_above_one", {"h2": None})])
def test_a_notice_that_has_no_sentence_shows_its_code(code, values):
    assert str(Notice(code, "warning", values)).startswith(code)
