import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from ldscope.cli import candidates
from ldscope.cli.commands import app
from ldscope.model.model import PRESETS
from ldscope.simulate.design_file import presets

COMMANDS = [app, *app.commands.values(), *app.commands["reference"].commands.values()]
FITS = ["h2", "rg", "celltypes", "pairs", "interactions", "fit"]


def parse(words):
    """The commands that the words name, parsed in full and not run."""
    path = [app]
    while isinstance(path[-1], click.Group):
        path.append(path[-1].commands[words.pop(0)])
    path[-1].make_context(path[-1].name, words)
    return path


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_every_command_has_examples_that_parse(command, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    lines = [line for line in command.examples if not line.startswith("#")]
    assert lines
    for line in lines:
        program, *words = shlex.split(line.partition(" >")[0])
        assert program == "ldscope" and command in parse(words)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("paris", "Did you mean `ldscope pairs`?"),
        ("heritability", "Did you mean `ldscope h2`?"),
        ("reference lsit", "Did you mean `ldscope reference list`?"),
        ("gwas.tsv.gz", "Begin with one of: demo, score"),
        ("h2 a.gz --out o", "--scores ldsc-eur"),
        ("h2 a.gz --ref-ld-chr eur/", "ldscope takes --scores"),
        ("pairs a.gz --out o", "first score genotypes"),
        ("--h2 a.gz", "ldscope takes `ldscope h2 FILE`"),
        ("score --bfile cohort", "`ldscope score PANEL`"),
    ],
)
def test_first_mistakes_get_advice(line, advice):
    with pytest.raises(click.UsageError, match=re.escape(advice)):
        app.main(line.split(), "ldscope", standalone_mode=False)


def test_help_and_completion_load_nothing_heavy():
    code = (
        "import sys; from ldscope.cli.commands import app\n"
        "from click.shell_completion import BashComplete\n"
        "for name in app.commands: app([name, '--help'], standalone_mode=False)\n"
        "assert BashComplete(app, {}, 'ldscope', '').get_completions(['h2', '--scores'], 'ldsc')\n"
        "sys.exit(' '.join({'numpy', 'polars', 'rich', 'requests'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


def test_the_presets_offered_are_the_real_ones():
    assert set(candidates.MODELS) == {*PRESETS, "baseline-sp"}
    assert candidates.designs() == sorted(presets())


def test_bash_completes(tmp_path):
    major = shutil.which("bash") and subprocess.check_output(["bash", "-c", "echo $BASH_VERSINFO"])
    if int(major or 0) < 5:
        pytest.skip("needs a recent bash")
    (tmp_path / "proximal.toml").touch()
    expected = {
        "pa": "pairs",
        "h2 --no-r": "--no-report",
        "h2 --scores ldsc": "ldsc-eur",
        "score --derived m": "minor",
        "score --model prox": "proximity proximal.toml",
        "h2 gw": "-o default",  # which hands over to bash's own completion of paths
    }
    script = 'eval "$(ldscope completion bash)"; compopt() { COMPREPLY=("$1 $2"); }\n' + "".join(
        f"COMP_WORDS=(ldscope {line}); COMP_CWORD={len(line.split())}; COMPREPLY=()\n"
        '_ldscope_completion ldscope; echo "${COMPREPLY[*]}"\n'
        for line in expected
    )
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, env=os.environ | path)
    assert printed.decode().splitlines() == list(expected.values())


def test_the_reference_page_is_true():
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    assert re.findall(r"(?m)^\| `(\w+)` \|", page) == list(app.commands)
    rows = re.findall(r"(?m)^\| (`--.*?) \| (.*?) \|", page)
    assert rows
    for options, where in rows:
        names = re.findall("`(.+?)`", where) + FITS * ("fits" in where)
        for name in app.commands if where == "all" else names:
            taken = {flag for p in app.commands[name].params for flag in p.opts + p.secondary_opts}
            assert taken >= set(re.findall("`(.+?)`", options)), name
