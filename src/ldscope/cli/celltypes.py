"""The command `celltypes`."""

from typing import Any

from click import option

import ldscope
from ldscope.cli.estimates import show_result
from ldscope.cli.fitting import fit_and_show, fit_options
from ldscope.cli.help import command

_OWN_HELP: dict[str, Any] = {
    "scores": "First the baseline; then, repeated, the stores, prefixes or .ldcts files to test.",
    "terms": "Test only these terms: names or * patterns, with commas between. With one --scores, "
    "its other terms are the baseline.",
    "blocks": "Jackknife blocks. Default: 200.",
}


@command(
    examples="""
    ldscope celltypes scz.tsv.gz --scores baseline-eur --ldcts tissues.ldcts --out tissues
    # The terms of your own store, each beside the baseline
    ldscope celltypes scz.tsv.gz --scores baseline-eur --scores neurons --out neurons-test
    """
)
@fit_options(
    "Cell types",
    option(
        "--ldcts",
        multiple=True,
        metavar="FILE",
        help="ldsc's list of cell types. A line's first score is tested, and the rest control.",
    ),
    option(
        "--control",
        multiple=True,
        metavar="NAMES",
        help="Terms that every fit includes, and that are not tested.",
    ),
    option("--exact", is_flag=True, help="Fit each annotation in full, for ldsc's last digits."),
    option("--intercept", type=float, metavar="A", help="Fix the intercept."),
    option("--chisq-max", type=float, metavar="X", help="Default: max(80, N/1000)."),
    **_OWN_HELP,
)
def celltypes(**arguments: Any) -> None:
    """Test cell types or tissues, each beside one baseline.

    SUMSTATS are GWAS files, one a trait.
    """
    fit_and_show(ldscope.celltypes, arguments, show_result)
