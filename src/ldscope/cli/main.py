"""The `ldscope` command. Heavy libraries load only once a command runs."""

import click

from ldscope import __version__
from ldscope.cli import (
    celltypes,
    demo,
    evolve,
    figures,
    fit,
    meta,
    munge,
    reference,
    rg,
    score,
    store,
)
from ldscope.cli.simulate import simulate
from ldscope.cli.terminal import run_program


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="ldscope %(version)s")
def app() -> None:
    """What GWAS summary statistics say about a trait's architecture.

    Score a genotype panel once, then fit any number of traits. `ldscope demo` shows both steps.
    """


for command in (
    demo.demo,
    score.score,
    fit.h2,
    rg.rg,
    celltypes.celltypes,
    fit.pairs,
    fit.interactions,
    fit.fit,
    meta.meta,
    figures.figures,
    simulate,
    evolve.evolve,
    store.import_scores,
    munge.munge,
    store.export,
    store.inspect,
    reference.reference,
):
    app.add_command(command)


def main() -> None:
    run_program(app)
