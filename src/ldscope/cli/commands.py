"""The list of commands, in the order of use. Heavy libraries load only once one runs."""

import click

from ldscope import __version__
from ldscope.cli import (
    celltypes,
    completion,
    demo,
    figures,
    fit,
    meta,
    munge,
    reference,
    report,
    rg,
    score,
    simulate,
    store,
)
from ldscope.cli.help import Group


@click.group(
    "ldscope",
    cls=Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    sections={
        "Try it": [demo.demo],
        "1. Get scores, once": [score.score, reference.reference, store.import_scores],
        "2. Fit traits": [fit.h2, rg.rg, celltypes.celltypes, fit.pairs, fit.interactions, fit.fit],
        "3. Pool and present": [meta.meta, report.report, figures.figures],
        "Files": [store.inspect, store.export, munge.munge],
        "Simulations": [simulate.simulate, simulate.evolve],
        "Your shell": [completion.completion],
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
