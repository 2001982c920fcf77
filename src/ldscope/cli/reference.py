"""The commands for public reference data."""

import click


@click.group()
def reference() -> None:
    """List and download public scores, panels, maps and more.

    LDSCOPE_CACHE chooses the folder, LDSCOPE_MIRROR another server, and LDSCOPE_OFFLINE=1 forbids
    downloads.
    """


@reference.command("list")
def list_() -> None:
    """Show what can be downloaded, and what is cached."""
    from ldscope.api.reference import cache_folder, reference_list

    rows = [("NAME", "KIND", "BUILD", "MB", "CACHED", "CONTENTS")]
    for item in reference_list():
        entry, size, cached = item.entry, str(item.megabytes or ""), "yes" if item.cached else ""
        rows.append((entry.name, entry.kind, entry.build, size, cached, entry.title))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    click.echo(f"\nCache: {cache_folder()}", err=True)


@reference.command(no_args_is_help=True)
@click.argument("name")
def get(name: str) -> None:
    """Download, verify and cache a data set, and print its path."""
    from ldscope.api.reference import reference_get

    found = reference_get(name)
    click.echo(found.path)
    notes = {
        "Contents": f"{found.entry.title} ({found.entry.build})",
        "Weights": found.weights,
        "Frequencies": found.frq,
        "Use": found.usage,
        "Cite": found.entry.citation,
        "Publisher": found.entry.download.page,
    }
    for label, note in notes.items():
        if note:
            click.echo(f"{label + ':':<13}{note}", err=True)
