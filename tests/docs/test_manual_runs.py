"""Run the examples as a reader would, and compare the output that a page quotes with the real one.

A page's shell blocks run in one shell, and then its Python blocks as the cells of one notebook. A
`text` block quotes whole lines from the output of the block before it, with `...` for any left out.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import manual
import pytest

RUN = [page for page in manual.PAGES if re.match(r"README|docs/(tutorials/|python)", page)]
DEMO = "ldscope demo --out study"  # several pages start from this, so it runs once
END = "<<end of block>>"
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
NOTEBOOK = f"""
import ast, json, sys
names = {{"__name__": "__main__"}}
for cell in json.load(sys.stdin):
    *statements, last = ast.parse(cell).body
    exec(compile(ast.Module(statements, []), "<cell>", "exec"), names)
    if isinstance(last, ast.Expr):
        sys.displayhook(eval(compile(ast.Expression(last.value), "<cell>", "eval"), names))
    else:
        exec(compile(ast.Module([last], []), "<cell>", "exec"), names)
    print({END!r})
"""


def outputs(command, script, folder):
    """What each block of a script prints, on stdout and stderr together."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        command,
        input=script,
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.returncode == 0, process.stdout[-3000:]
    printed = re.sub(r"(?m)^Compiling kernels .*\n", "", process.stdout)  # on first use only
    return printed.split(f"{END}\n")[:-1]


def in_shell(scripts, folder):
    no_uv = "uv() { :; }\n"  # those lines install and test the checkout, as CI itself does
    script = no_uv + "".join(f"{script}\necho '{END}'\n" for script in scripts)
    return outputs(["bash", "-ec", script], "", folder)


def in_notebook(cells, folder):
    return outputs([sys.executable, "-c", NOTEBOOK], json.dumps(cells), folder)


def run_page(page, folder, demo):
    """Yield each quotation of output, with the real output."""
    blocks = manual.blocks(page)
    shell, cells = (
        [i for i, block in enumerate(blocks) if block.language == language and block.runs]
        for language in ("sh", "python")
    )
    from_copy = f"cp -R {shlex.quote(str(demo))}/study . && cat {shlex.quote(str(demo))}/output"
    printed = in_shell([blocks[i].code.replace(DEMO, from_copy) for i in shell], folder)
    printed += in_notebook([blocks[i].code for i in cells], folder)
    by_block = dict(zip(shell + cells, printed, strict=True))
    for i, block in enumerate(blocks):
        if block.language == "text":
            yield block.code, by_block[i - 1]


def same_line(quoted, real):
    """Equal but for padding, and for the last digits, which can differ between processors."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (quoted, real))
    return ours[::2] == theirs[::2] and all(
        math.isclose(float(a), float(b), rel_tol=0.01 * ("." in a))
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def not_printed(quoted, real):
    """The first quoted line that is not among the real ones, in order."""
    remaining = iter(real.splitlines())
    lines = [line for line in quoted.splitlines() if line.strip() not in ("", "...")]
    return next((line for line in lines if not any(same_line(line, r) for r in remaining)), None)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "output").write_text(*in_shell([DEMO], folder))
    return folder


@pytest.mark.parametrize("page", RUN)
def test_a_page_runs_and_prints_what_it_quotes(page, tmp_path, demo):
    for quoted, real in run_page(page, tmp_path, demo):
        assert not_printed(quoted, real) is None, f"{page} should quote from:\n{real}"


def test_a_changed_number_or_word_is_noticed():
    real = "trait  h2\nheight  0.3012\nbmi  0.2\n"
    assert not_printed("trait h2\n...\nbmi 0.2", real) is None
    assert not_printed("height 0.3013", real) is None
    assert not_printed("height 0.32", real) == "height 0.32"
    assert not_printed("bmi 0.2\ntrait h2", real) == "trait h2"
