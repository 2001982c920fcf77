"""The list of commands, in the order of use, and `completion`. Heavy libraries load only later."""

import click

from ldscope import __version__
from ldscope.cli import fit, present, scores, simulate, terminal
from ldscope.cli.help import Group, command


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


@click.group(
    "ldscope",
    cls=Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    sections={
        "Try it": [simulate.demo],
        "1. Get scores, once": [scores.score, scores.reference, scores.import_scores],
        "2. Fit traits": [fit.h2, fit.rg, fit.celltypes, fit.pairs, fit.interactions, fit.fit],
        "3. Pool and present": [present.meta, present.report, present.figures],
        "Files": [scores.inspect, scores.export, fit.munge],
        "Simulations": [simulate.simulate, simulate.evolve],
        "Your shell": [completion],
    },
    examples="""
        # With a GWAS file and no genotypes
        ldscope h2 height.tsv.gz --scores ldsc-eur --out height-h2
        # With a cohort and its traits
        ldscope score cohort.chr@.bed --derived minor --out scores
        ldscope pairs gwas/*.gz --scores scores --out pairs
    """,
)
@click.version_option(__version__, message="ldscope %(version)s")
def app() -> None:
    """What GWAS summary statistics say about a trait's architecture.

    `ldscope COMMAND --help` gives a command's options and examples.
    """
