"""TOML that would take the parser gigabytes is refused, and dots in text are not counted."""

import pytest

from ldscope import InputError
from ldscope.model.toml_section import parse_toml

DOTS = "a." * 3000 + "b"


@pytest.mark.parametrize(
    "text",
    [
        f"{DOTS} = 1",
        f"[{DOTS}]",
        f"[[{DOTS}]]",
        f"x = {{ {DOTS} = 1 }}",
        "\"#\" . '=' .\t" * 1500 + "b = 1",
        f'x = """ \\""" """"\n{DOTS} = 1',
        "".join(f"[t{i}.a.b.c]\n" for i in range(60_000)),
    ],
    ids=range(7),
)
def test_endless_keys_are_refused(tmp_path, text):
    (path := tmp_path / "model.toml").write_text(text)
    with pytest.raises(InputError, match="has over"):
        parse_toml(path, "model")


def test_dots_in_text_comments_and_numbers_are_sound(tmp_path):
    lines = [f"# it's {DOTS}", f'a = "\\"{DOTS}"', f"b = '{DOTS}'", f'c = """\n{DOTS}"""']
    lines += [f"d = '''\n{DOTS}'''", f"e.f = {[0.5] * 100}"]
    (path := tmp_path / "model.toml").write_text("\n".join(lines))
    texts = {"a": f'"{DOTS}'} | dict.fromkeys("bcd", DOTS)
    assert parse_toml(path, "model") == texts | {"e": {"f": [0.5] * 100}}
