"""`import_scores`, `export` and `inspect`: scores into and out of a store."""

from collections.abc import Sequence
from pathlib import Path

from ldscope.api.arguments import listed, refuse_other_files
from ldscope.api.opened_store import Store, StoreSummary, new_folder
from ldscope.api.verb import verb
from ldscope.engine.scores import ScoreSet
from ldscope.engine.traits import mhc_exclusion
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.store.export import TABLE_HEADER, export_ldsc, export_ldspec, export_table
from ldscope.store.published.common import Companions
from ldscope.store.sources import Spec, open_scores
from ldscope.store.summary import score_ranges
from ldscope.store.writer import save


@verb
def import_scores(
    prefix: PathLike,
    *,
    out: PathLike,
    weights: Spec | None = None,
    frq: PathLike | None = None,
    annot: PathLike | Sequence[PathLike] = (),
    pair_annot: PathLike | Sequence[PathLike] = (),
    avgr: PathLike | None = None,
    snps: PathLike | None = None,
) -> Store:
    """Make a store from the score files of LDSC, LDSPEC or i-LDSC.

    Args:
        prefix: A score file, a prefix, a folder or a reference set. `@` is the chromosome.
        out: A new folder for the store.
        weights: Files with the LD score over regression SNPs, as for ldsc's --w-ld.
        frq: The panel's allele frequencies, as for ldsc's --frqfile.
        annot: The annotations that were scored, if they are not beside the scores.
        pair_annot: Likewise LDSPEC's pair matrices.
        avgr: Likewise LDSPEC's table of mean r.
        snps: The .pvar or .bim that orders the pair matrices, if the other files list fewer SNPs.
    """
    folder = new_folder(out)
    named = Companions({}, listed(annot), listed(pair_annot), avgr, snps)
    return Store._of(save(open_scores(prefix, weights, frq, named), folder))


@verb
def export(store: Spec, out: PathLike, *, format: str = "table") -> Path:
    """Write scores as one `table`, or as the files of `ldsc` or `ldspec` with the prefix `out`."""
    if format not in ("table", "ldsc", "ldspec"):
        raise InputError(f"There is no export format {format!r}. Use table, ldsc or ldspec.")
    if format == "table":
        refuse_other_files(out, TABLE_HEADER, "an exported table")
    opened = open_scores(store)
    opened.verify()
    if format == "table":
        export_table(opened, Path(out))
    elif format == "ldsc":
        export_ldsc(opened, out, unweighted=mhc_exclusion(ScoreSet(opened), "auto")[0])
    else:
        export_ldspec(opened, out)
    return user_path(out)


@verb
def inspect(store: Spec) -> StoreSummary:
    """Check scores and describe them: how they were made, and each one's size and range."""
    opened = open_scores(store)
    opened.verify()
    return StoreSummary(opened, score_ranges(opened))
