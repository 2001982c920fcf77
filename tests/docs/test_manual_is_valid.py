"""Without running them: every page's links, commands, Python and TOML fit today's product."""

import ast
import inspect
import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import click
import manual
import pytest
from manual import PAGES, ROOT

import ldscope
from ldscope.cli.commands import app
from ldscope.model.model import load_model
from ldscope.simulate.design_file import load_design

SCRIPTS = {"ldsc.py": "main", "munge_sumstats.py": "munge", "make_annot.py": "annot"}


def broken_links(page):
    for link in manual.links(page):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / name).resolve() if name else ROOT / page
            if not target.exists() or (anchor and anchor not in manual.anchors(target)):
                yield link


def test_links_and_anchors_lead_somewhere():
    assert [(page, link) for page in PAGES for link in broken_links(page)] == []


def test_the_readme_leads_to_every_page():
    linked = {
        str(((ROOT / page).parent / link.partition("#")[0]).resolve().relative_to(ROOT))
        for page in ("README.md", "docs/validation.md")
        for link in manual.links(page)
        if "://" not in link
    }
    assert {page for page in PAGES if page.startswith("docs/")} - linked == set()


def test_the_source_names_only_pages_that_exist():
    files = [file for ending in ("py", "toml") for file in (ROOT / "src").rglob(f"*.{ending}")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert named <= {*PAGES}


def test_the_architecture_names_only_modules_that_exist():
    files = [str(file) for name in ("src", "tests", ".ci") for file in (ROOT / name).rglob("*.py")]
    named = [span for span in manual.inline_code("docs/contributing.md") if span.endswith(".py")]
    assert [n for n in named if not any(f.endswith(f"/{n.split()[-1]}") for f in files)] == []


def command_lines(script):
    """The words of each call of our programs in some shell code."""
    script = re.sub(r"\$\{\w+:\+([^}]*)\}", r"\1", script.replace("\\\n", " "))
    for line in re.sub(r"\$\w+", "1", script).splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        commands = [[]]
        for word in lexer:
            if set(word) <= set("();<>|&"):
                commands.append([])
            else:
                commands[-1].append(word)
        for words in commands:
            words = words[2:] if words[:2] == ["uv", "run"] else words
            if words and words[0] in ("ldscope", *SCRIPTS):
                yield words


def parse(words):
    """Raise if the program would refuse these words before it starts work."""
    program, *arguments = words
    if program in SCRIPTS:
        import_module(f"ldscope.cli.ldsc.{SCRIPTS[program]}")._parser().parse_args(arguments)
    elif not {"-h", "--help", "--version"} & {*arguments}:
        command, arguments = subcommand(arguments)
        command.make_context(program, arguments)


def subcommand(arguments):
    command = app
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        name, *arguments = arguments
        if (command := command.get_command(click.Context(command), name)) is None:
            raise click.UsageError(f"No such command: {name}")
    return command, arguments


@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks(page, "sh")])
def test_commands_parse(page):
    for block in manual.blocks(page, "sh"):
        for words in command_lines(block.code):
            parse(words)


@pytest.mark.parametrize(
    "line",
    [
        "ldscope h2 a.gz --score-s s --out o",
        "ldscope h2 a.gz --out o",
        "cd x && uv run ldscope h3 a.gz",
        "ldscope pairs a.gz --scores s \\\n  --out o --estimator best  # a comment's quote",
    ],
)
def test_a_wrong_command_is_caught(line):
    (words,) = command_lines(line)
    with pytest.raises(click.UsageError):
        parse(words)


def test_commands_in_running_text_have_real_options():
    spans = {span for page in PAGES for span in manual.inline_code(page)}
    for span in sorted(span for span in spans if re.match("ldscope [a-z]", span)):
        command, arguments = subcommand(span.split()[1:])
        known = {name for p in command.get_params(click.Context(command)) for name in p.opts}
        known |= {name for p in command.params for name in p.secondary_opts}
        assert {word for word in arguments if word.startswith("--")} <= known, span


def check_python(code):
    """Raise unless it compiles, and each `ldscope.name(...)` fits that function's signature."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="ldscope"), attr=name)):
                keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
                inspect.signature(getattr(ldscope, name)).bind_partial(*node.args, **keywords)
            case ast.Attribute(value=ast.Name(id="ldscope"), attr=name):
                getattr(ldscope, name)


@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks(page, "python")])
def test_python_fits_the_api(page):
    for block in manual.blocks(page, "python"):
        check_python(block.code)


def test_a_wrong_keyword_is_caught():
    with pytest.raises(TypeError, match="store"):
        check_python("ldscope.h2('a.gz', store='scores')")


@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks(page, "toml")])
def test_models_and_designs_load(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in manual.blocks(page, "toml"):
        for name in re.findall(r'"([\w.@-]+\.(?:bed|txt|tsv|gz))"', block.code):
            Path(name.replace("@", "1")).touch()  # they are read only when a panel is scored
        Path("example.toml").write_text(block.code)
        is_design = {"effects", "extends"} & {*tomllib.loads(block.code)}
        (load_design if is_design else load_model)("example.toml")


def test_the_citation_and_the_changelog_are_of_this_version():
    assert f"\nversion: {ldscope.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {ldscope.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
