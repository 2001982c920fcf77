"""The entry point of the `ldscope` command. commands.py lists its commands."""

from ldscope.cli.program import run_program


def main() -> None:
    run_program(_run)


def _run() -> None:
    import io

    import click

    from ldscope.cli import terminal
    from ldscope.cli.commands import app

    try:
        raise SystemExit(app(prog_name="ldscope", standalone_mode=False))
    except click.ClickException as error:
        error.show(message := io.StringIO())  # it may quote the user's text
        terminal.tell(message.getvalue().rstrip())
        raise SystemExit(error.exit_code) from None
