"""Each option of a command, declared once as a dataclass field.

The command line (`cli.options.flags`), the Python function's signature and docstring
(`api.verb.verb_of`) and a result's record all come from the fields. Nothing here imports a heavy
library, so that `--help` is instant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, Literal

from ldscope.errors import InputError

Kind = type | Sequence[str] | Literal["numbers", "number or word", "columns", "threads"]


@dataclass(frozen=True)
class OptionSpec:
    """What an option has beside its name, type and default."""

    help: str
    kind: Kind = str
    """How the command line reads it: a type, the choices, or a name in `cli.options`."""
    metavar: str | None = None
    aliases: tuple[str, ...] = ()
    """Other flags, such as ldsc's. Python takes each as a keyword too, with `_` for `-`."""
    flag: str | None = None
    """The flag, where it is not the field's name."""
    many: bool = False
    """Whether it may be given more than once."""
    section: str | None = None
    """Its heading in the help. By default, that of the command's own options."""
    completes: str | None = None
    """The kind of reference data whose names the shell offers for it."""
    in_python: str = ""
    """What only the Python function's docstring adds."""
    required_flag: bool = False
    """Whether the command needs it, though the function does not."""
    recorded: bool = True
    """Whether a result's record of its options has it."""


def option(
    default: Any, help: str, kind: Kind = str, metavar: str | None = None, **more: Any
) -> Any:
    """A dataclass field that is an option. `more` are fields of `OptionSpec`.

    `MISSING` as the default makes it required. A field that is not keyword-only is an argument.
    """
    if isinstance(default, bool):
        kind = bool
    return field(default=default, metadata={"option": OptionSpec(help, kind, metavar, **more)})


def declared(options: Any) -> Iterator[tuple[Field, OptionSpec]]:
    """The options of a dataclass or of its instance."""
    return ((f, f.metadata["option"]) for f in fields(options) if "option" in f.metadata)


def flag_of(name: str) -> str:
    """
    >>> flag_of("chisq_max")
    '--chisq-max'
    """
    return "--" + name.replace("_", "-")


def described(item: Field, spec: OptionSpec) -> str:
    """An option's help, which ends in its default if that is a number or a word."""
    is_plain = isinstance(item.default, int | float | str) and not isinstance(item.default, bool)
    return f"{spec.help} Default: {item.default}." if is_plain else spec.help


def check_choices(options: Any) -> None:
    """Refuse a value that is none of its option's choices."""
    for item, spec in declared(options):
        value = getattr(options, item.name)
        if isinstance(spec.kind, tuple) and value not in (*spec.kind, item.default, MISSING):
            raise InputError(
                f"{flag_of(item.name)} cannot be {value!r}. Choose from: {', '.join(spec.kind)}."
            )
