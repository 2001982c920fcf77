"""The command `completion`."""

import click

from ldscope.cli import terminal
from ldscope.cli.help import command


@command(
    examples="""
    ldscope completion bash >> ~/.bashrc
    # For zsh, after compinit
    ldscope completion zsh >> ~/.zshrc
    ldscope completion fish > ~/.config/fish/completions/ldscope.fish
    """
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete in your shell.

    It completes commands, options, choices, presets, reference data and paths. Save it once, and
    open a new shell. bash must be 4.4 or later.
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    terminal.show(kind(context.find_root().command, {}, "ldscope", "_LDSCOPE_COMPLETE").source())
