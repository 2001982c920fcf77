"""The options of `score`, and those that `simulate` and `evolve` share with it."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from functools import partial
from typing import TYPE_CHECKING

from ldscope.options import option

if TYPE_CHECKING:
    from ldscope.api.staging import Ids, Table, Tables
    from ldscope.cluster.client import Scheduler
    from ldscope.formats.files import PathLike
    from ldscope.formats.genotypes.array import Genotypes

MODELS = ("base", "maf", "proximity", "interactions", "baseline-sp", "crowding", "distance-curve")

_terms = partial(option, section="Terms")
_baseline_sp = partial(option, section="The baseline-sp model")
_filter = partial(option, None, metavar="FILE", section="Individuals and SNPs")
_ld_files = partial(option, None, section="LD files in place of genotypes")
_running = partial(option, section="Running")

out_option = partial(option, None, flag="--out", required_flag=True)
ancestral_option = partial(
    _filter, "Ancestral alleles, for pair terms: FASTA or a table.", completes="ancestral"
)
derived_option = partial(_filter, "Or say which allele is the derived one.", metavar="alt|minor")
extract_option = partial(
    _filter, "Use only these SNPs.", completes="snps", in_python="IDs or a frame will do."
)
maf_option = partial(_filter, "Use only SNPs with a higher MAF.", float, metavar="X")
threads_option = partial(
    _running, None, "Cores to use. Default: all that this process may use.", "threads", "N"
)


@dataclass(frozen=True)
class ScoreOptions:
    """The arguments of `score`."""

    panel: "PathLike | Genotypes" = option(
        MISSING, "A genotype file, a folder of PolyFun's LD, or `Genotypes`.", completes="panel"
    )
    out: "PathLike | None" = out_option(
        "The folder for the scores.", metavar="STORE", in_python="With None, a temporary one."
    )
    _: KW_ONLY
    window: str | None = option(
        None,
        "The distance on each side. Default: 5Mb with pair terms, else 1cM, or 1Mb without a "
        "genetic map. With --covariates, 20cM in a recently admixed cohort.",
        metavar="1cM|500kb|5Mb",
    )
    ancestral: "Table | None" = ancestral_option(section=None)
    derived: str | None = derived_option(section=None)

    model: "PathLike | Sequence[PathLike] | None" = _terms(
        None,
        f"{', '.join(MODELS)}, or a model file; may be repeated. Default: maf, interactions and, "
        "if the derived allele is known, proximity.",
        metavar="PRESET|FILE.toml",
        many=True,
        completes="model",
    )
    annot: "Tables | None" = _terms(
        None,
        "An .annot or BED file; may be repeated.",
        metavar="FILE",
        many=True,
        in_python="A frame has SNP and a column for each annotation.",
    )
    pair_annot: "Tables | None" = _terms(
        None,
        "A .pannot_mat.npz, or a table with SNP1, SNP2 and WEIGHT; may be repeated.",
        metavar="FILE",
        many=True,
        in_python="A mapping names the terms of frames.",
    )
    crowding: bool = _terms(
        False, "Add the proximity terms, with terms that keep their xi from being underestimated."
    )
    interaction_window: int | str | Sequence[int | str] | None = _terms(
        None,
        "Interaction scores over this much on each side; may be repeated, or a list with commas. "
        "Default: 5,10,25,50.",
        metavar="SNPS|10kb|0.1cM",
        many=True,
    )
    interaction_by: str | Sequence[str] | None = _terms(
        None,
        "Also score interactions with the partners in this annotation; may be repeated.",
        metavar="TERM",
        many=True,
    )
    alpha: float | str | Iterable[float | str] | None = _terms(
        None,
        "Weight partners by (2p(1-p))^(1 + alpha). Default: -1. One value weights every score; "
        "several add the all-SNP and interaction scores at each.",
        metavar="A|FROM:TO:STEP",
        many=True,
    )
    products: bool = _terms(
        True, "With pair terms, also store what --estimator products needs. Default: yes."
    )
    convention: str | None = _terms(
        None, "Whose definitions to follow. Default: standard.", metavar="standard|ldspec|ildsc"
    )

    annot_dir: "PathLike | None" = _baseline_sp(
        None, "The annotation files of baseline-sp.", metavar="FOLDER"
    )
    min_pairs: int | None = _baseline_sp(
        None,
        "Give baseline-sp the functional pair classes with at least N ordered pairs. Default: "
        "the paper's classes.",
        int,
        "N",
    )
    skip_missing: bool = _baseline_sp(False, "Score the terms whose files are in the folder.")

    keep: "Ids | None" = _filter(
        "Use only these individuals.",
        in_python="IDs, or a frame with IID and perhaps FID, will do.",
    )
    covariates: "Table | None" = _filter(
        "Adjust LD for the GWAS's covariates, such as PCs: a .eigenvec, .cov or other table."
    )
    extract: "Ids | None" = extract_option()
    maf: float | None = maf_option()
    regression_snps: "Ids | None" = _filter("Keep scores only for these SNPs.", completes="snps")
    like: "PathLike | None" = _filter(
        "Take the SNPs and settings of scores to be fitted beside.",
        metavar="SCORES",
        completes="scores",
    )
    genetic_map: "PathLike | None" = _filter("Take cM from this map.", completes="map")
    trust_map: bool = option(
        False, "Use a map that seems to be cut short or in Morgans.", section="Individuals and SNPs"
    )

    frq: "PathLike | None" = _ld_files("Allele frequencies.", metavar="FILE", completes="frq")
    n_samples: int | None = _ld_files("The individuals behind them. Default: 337,545.", int, "N")

    dry_run: bool = _running(
        False, "Predict the time, memory and disk; write nothing.", in_python="Gives a `Forecast`."
    )
    memory: int | str | None = _running(
        None,
        "The most to use, such as 8GB. Default: most of what the job or the machine allows.",
        metavar="SIZE",
    )
    device: str = _running("cpu", "The CPU, or a GPU through PyTorch.", metavar="cpu|cuda|cuda:N")
    shard: str | None = _running(
        None,
        "Compute only the share of array job I of N, from 1. Then run once without it.",
        metavar="I/N",
        in_python="Gives None.",
    )
    scheduler: "Scheduler | None" = _running(
        None,
        "Spread the work over the workers of this Dask scheduler. Default: work in this process.",
        metavar="ADDRESS",
        in_python="A `distributed.Client` will do.",
    )
    threads: int | None = threads_option()
