"""The commands that make a store from published scores, and that read a store."""

import shlex
from typing import TYPE_CHECKING, Any

from click import argument, option

import ldscope
from ldscope.cli import options, terminal
from ldscope.cli.candidates import references
from ldscope.cli.help import command

if TYPE_CHECKING:
    from ldscope.store.reader import ScoreStore


@command(
    "import",
    examples="""
    ldscope import baselineLD.@ --weights weights.@ --frq 1000G.EUR.QC.@ --out baseline
    """,
)
@argument("prefix", shell_complete=references("scores"))
@option("--out", required=True, metavar="STORE", help="A new folder for the store.")
@options.weights
@options.frq
@option("--annot", multiple=True, metavar="FILE", help="The annotations that were scored.")
@option("--pair-annot", multiple=True, metavar="FILE", help="LDSPEC's .pannot_mat.npz files.")
@option("--avgr", metavar="FILE", help="LDSPEC's table of each pair term's mean r.")
@option("--snps", metavar="FILE", help="The .pvar or .bim that orders the pair matrices.")
@options.threads
def import_scores(threads: int | None, **arguments: Any) -> None:
    """Make a store from LDSC, LDSPEC or i-LDSC score files.

    PREFIX is a file, a prefix or a folder; @ stands for the chromosome. Companions that no option
    names are looked for beside the scores.
    """
    show_new_store(ldscope.import_scores(**arguments), arguments["out"])


@command(
    examples="""
    ldscope export scores --out scores.tsv.gz
    ldscope export scores --format ldsc --out for-ldsc/cohort
    """
)
@argument("store")
@option(
    "--out",
    required=True,
    metavar="FILE",
    help="The table, compressed if it ends in .gz; for the other layouts, the files' prefix.",
)
@option("--format", default="table", metavar="table|ldsc|ldspec", help="The layout.")
@options.threads
def export(threads: int | None, **arguments: Any) -> None:
    """Write a store's scores as a table, or for LDSC or LDSPEC."""
    path = ldscope.export(**arguments)
    terminal.show(f"Wrote {path}" if arguments["format"] == "table" else f"Wrote {path}*")
    terminal.note_time()


@command(
    examples="""
    ldscope inspect scores
    ldscope inspect eur_w_ld_chr/
    """
)
@argument("store", shell_complete=references("scores"))
@options.threads
def inspect(store: str, threads: int | None) -> None:
    """Check a store or published score files, and describe them."""
    terminal.show(str(ldscope.inspect(store)))


def show_new_store(store: "ScoreStore", out: str) -> None:
    """What it holds, and the fits that it serves."""
    terminal.show(str(store))
    manifest = store.manifest
    serves = {
        "h2": True,
        "pairs": manifest.pair_terms,
        "interactions": manifest.interaction_columns,
    }
    fits = [name for name, served in serves.items() if served]
    terminal.show_commands(
        "Next, fit any number of GWAS files:",
        (f"ldscope {fit} GWAS... --scores {shlex.quote(out)} --out {fit}" for fit in fits),
    )
    if not (manifest.derived or manifest.source):
        terminal.show_prose("\nFor `ldscope pairs`, score with --ancestral or --derived.")
    terminal.note("")
    terminal.note_time()
