"""The commands that compute, import, download and read scores."""

import shlex
from typing import TYPE_CHECKING, Any

import click
from click import argument, option

import ldscope
from ldscope.cli import interrupts, options, terminal
from ldscope.cli.candidates import references
from ldscope.cli.help import Group, command
from ldscope.options.score import ScoreOptions

if TYPE_CHECKING:
    from ldscope.api.store import Store


@command(
    examples="""
    # The scores for every kind of fit, from a file a chromosome
    ldscope score cohort.chr@.bed --derived minor --out scores
    # First see what that would take
    ldscope score cohort.chr@.bed --derived minor --out scores --dry-run
    # Adjusted for the GWAS's principal components, with an annotation of your own
    ldscope score cohort.pgen --covariates pcs.eigenvec --annot enhancers.bed --out scores
    """
)
@options.flags(ScoreOptions)
def score(**arguments: Any) -> None:
    """Compute a reference panel's scores, once, for any number of fits.

    PANEL is a .bed, .pgen, .vcf.gz, .bcf or .bgen file, or a folder of PolyFun's LD files. In any
    path, @ stands for the chromosome. A run that was stopped resumes with the same command.
    """
    arguments = options.given(arguments)
    if arguments["dry_run"]:
        terminal.show(str(ldscope.score(**arguments)))
        return
    interrupts.advise("The same command resumes, and keeps any finished shards.")
    if (store := ldscope.score(**arguments)) is not None:
        _show_new_store(store, arguments["out"])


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
    _show_new_store(ldscope.import_scores(**arguments), arguments["out"])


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


def _show_new_store(store: "Store", out: str) -> None:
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
