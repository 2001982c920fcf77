"""The commands for public reference data."""

import click
from click import argument

from ldscope.cli import terminal
from ldscope.cli.candidates import references
from ldscope.cli.help import Group, command


@command("list", examples="ldscope reference list", no_args_is_help=False)
def list_() -> None:
    """Show what can be downloaded, and what is cached."""
    from ldscope.api.reference import cache_folder, reference_list
    from ldscope.cli.tables import print_columns

    rows = [("NAME", "KIND", "BUILD", "MB", "CACHED", "CONTENTS")]
    for item in reference_list():
        entry, size, cached = item.entry, str(item.megabytes or ""), "yes" if item.cached else ""
        rows.append((entry.name, entry.kind, entry.build, size, cached, entry.title))
    print_columns(list(zip(*rows, strict=True)), needed=len(rows[0]))
    terminal.note(f"\nCache: {cache_folder()}")


@command(examples="ldscope reference get ldsc-eur")
@argument("name", shell_complete=references())
def get(name: str) -> None:
    """Download, verify and cache a data set, and print its path."""
    from ldscope.api.reference import reference_get

    found = reference_get(name)
    terminal.show(found.path)
    notes = {
        "Contents": f"{found.entry.title} ({found.entry.build})",
        "Weights": found.weights,
        "Frequencies": found.frq,
        "Use": found.usage,
        "Cite": found.entry.citation,
        "Source": found.entry.download.page,
    }
    for label, note in notes.items():
        if note:
            terminal.note(f"{label + ':':<13}{note}")


@click.group(
    cls=Group,
    sections={"Commands": [list_, get]},
    examples="""
    ldscope reference list
    ldscope reference get ldsc-eur
    """,
)
def reference() -> None:
    """List and download public scores, panels, maps and more.

    A name may stand for a path in any command, which then downloads it on first use. LDSCOPE_CACHE
    chooses the folder, LDSCOPE_MIRROR another server, and LDSCOPE_OFFLINE=1 forbids downloads.
    """
