"""Click's commands and groups, with help in sections, examples, and advice on mistakes."""

import inspect
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from ldscope.api.provenance import command_line
from ldscope.cli import mistakes, terminal
from ldscope.cli.candidates import add_by_metavar

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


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
        with mistakes.explained(ctx):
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
            ctx.fail(mistakes.no_such_command(args[0], list(self.commands), ctx.command_path))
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
