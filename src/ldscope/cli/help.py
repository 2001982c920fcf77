"""Click's commands and groups, with help in sections, examples, and advice on mistakes."""

import inspect
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ldscope.api.verb import command_line
from ldscope.cli import terminal
from ldscope.cli.candidates import add_by_metavar

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_MISSING = {
    "scores": "A fit needs LD scores. Without genotypes, name a published set, such as `--scores "
    "ldsc-eur` (`ldscope reference list` shows all). With genotypes, first run `ldscope score "
    "PANEL --out STORE`.",
    "sumstats": "Name the GWAS files, as they were downloaded, before or after the options.",
    "panel": "Name the genotypes, or a published panel such as 1000g-eur.",
}
_NEED_OWN_SCORES = ("pairs", "interactions", "fit")
_OWN_SCORES = (
    "This fit needs more than LD scores, so first score genotypes, best those of the GWAS's own "
    "individuals: `ldscope score PANEL --derived minor --out STORE`."
)
_LDSC_FLAGS = {
    "--h2": "`ldscope h2 FILE`",
    "--rg": "`ldscope rg FILE FILE`",
    "--h2-cts": "`ldscope celltypes FILE`",
    "--l2 --bfile --pfile --vcf": "`ldscope score PANEL`",
    "--sumstats": "the file's name with no option before it",
    "--ref-ld --ref-ld-chr": "--scores",
    "--w-ld --w-ld-chr": "--weights",
    "--frqfile --frqfile-chr": "--frq",
    "--ref-ld-chr-cts": "--ldcts",
    "--n-blocks": "--blocks",
    "--N": "--n",
    "--ld-wind-cm --ld-wind-kb --ld-wind-snps": "--window, such as 1cM or 500kb",
    "--print-snps": "--regression-snps",
    "--merge-alleles": "--panel in `ldscope munge`, and nothing in a fit",
    "--signed-sumstats --snp --a1 --a2 --p --N-col": "--column FIELD=NAME",
    "--overlap-annot --thin-annot --print-coefficients --print-delete-vals": "nothing",
}
_OTHER_NAMES = {
    "heritability": "h2",
    "enrichment": "h2",
    "ldsc": "h2",
    "correlation": "rg",
    "h2-cts": "celltypes",
    "ldspec": "pairs",
    "ildsc": "interactions",
    "l2": "score",
    "ldscore": "score",
    "download": "reference",
    "plot": "figures",
    "help": "--help",
    "version": "--version",
}


def command(name: str | None = None, *, examples: str, **settings: Any) -> Any:
    """As `click.command`. `examples` has a command or a # comment on each line."""
    return click.command(name, Command, examples=examples, **{"no_args_is_help": True} | settings)


def section(title: str, *options: Decorator) -> Decorator:
    """Add `options`, and head them and the untitled ones below with `title` in the help."""

    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        for parameter in function.__click_params__:
            vars(parameter).setdefault("section", title)
        return function

    return decorate


class Command(click.Command):
    def __init__(self, *arguments: Any, examples: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.examples = inspect.cleandoc(examples).splitlines()
        self.params += [
            _switch("-q", "--quiet", terminal.be_quiet, "Print only results, warnings and errors."),
            _switch(
                "-v", "--verbose", terminal.be_verbose, "Print every row, and each trait's notes."
            ),
        ]
        for parameter in self.params:
            add_by_metavar(parameter)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("ldscope.line", shlex.join(["ldscope", *args]))
        with _explained(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with command_line(ctx.meta["ldscope.line"]):
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The examples come first, as most readers need no more."""
        with formatter.section("Examples"):
            for line in self.examples:
                formatter.write(f"  {line}\n")
        sections: dict[str, list[tuple[str, str]]] = {}
        title = "Options"
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                title = getattr(parameter, "section", title)
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=24)


class Group(Command, click.Group):
    def __init__(self, sections: Mapping[str, Sequence[click.Command]], **settings: Any) -> None:
        commands = [command for listed in sections.values() for command in listed]
        super().__init__(commands=commands, **settings)
        self.sections = sections

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not (args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(_no_such_command(args[0], list(self.commands), ctx.command_path))
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in self.sections.items():
            with formatter.section(title):
                rows = [(f"{c.name:{width}}", c.get_short_help_str(limit=100)) for c in commands]
                formatter.write_dl(rows)
        super().format_options(ctx, formatter)


def _switch(short: str, name: str, action: Callable[[], None], text: str) -> click.Option:
    def act(context: click.Context, option: click.Parameter, given: bool) -> None:
        if given:
            action()

    return click.Option([short, name], is_flag=True, expose_value=False, callback=act, help=text)


@contextmanager
def _explained(context: click.Context) -> Iterator[None]:
    """Add the remedy to an error in parsing a command's options."""
    try:
        yield
    except click.MissingParameter as error:
        if error.param is None or error.param.name not in _MISSING:
            raise
        needs_own = error.param.name == "scores" and context.command.name in _NEED_OWN_SCORES
        advice = _OWN_SCORES if needs_own else _MISSING[error.param.name]
        context.fail(f"{error.format_message()} {advice}")
    except click.NoSuchOption as error:
        for flags, ours in _LDSC_FLAGS.items():
            if error.option_name in flags.split():
                context.fail(
                    f"{error.option_name} is another program's flag. In its place, ldscope takes "
                    f"{ours}. The installed ldsc.py and munge_sumstats.py take ldsc's own flags."
                )
        raise


def _no_such_command(word: str, commands: Sequence[str], program: str) -> str:
    from difflib import get_close_matches

    known = {other: name for other, name in _OTHER_NAMES.items() if program == "ldscope"}
    known |= {name: name for name in commands}
    if close := get_close_matches(word.lower(), known, n=1):
        return f"There is no command {word!r}. Did you mean `{program} {known[close[0]]}`?"
    return f"There is no command {word!r}. Begin with one of: {', '.join(commands)}."
