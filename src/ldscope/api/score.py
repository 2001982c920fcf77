"""`score`: from a panel to a store."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

from ldscope.api.threads import thread_count
from ldscope.cluster.client import Scheduler, connect
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, expand
from ldscope.formats.id_list import read_snp_list
from ldscope.model.annotations import MOST_ABSENT
from ldscope.model.model import BASELINE_SP, PRESETS, Model, annotation_model, load_model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window, interaction_windows
from ldscope.scoring.conventions import CONVENTIONS, convention_named
from ldscope.scoring.derived import CHOICES
from ldscope.scoring.device import device_named, find_device
from ldscope.scoring.forecast import check_budget_early, forecast
from ldscope.scoring.limits import parse_size
from ldscope.scoring.plan import Settings, SnpList
from ldscope.scoring.run import score_panel, score_share
from ldscope.scoring.shares import Share
from ldscope.store.reference import resolve

log = logging.getLogger(__name__)
OneOrMore = PathLike | Sequence[PathLike]
_ALPHA_STEP, _MOST_ALPHAS = 0.05, 201


def score(
    panel: PathLike,
    out: PathLike,
    *,
    model: OneOrMore = (),
    annot: OneOrMore = (),
    pair_annot: OneOrMore = (),
    crowding: bool = False,
    annot_dir: PathLike | None = None,
    min_pairs: int | None = None,
    skip_missing: bool = False,
    window: str | None = None,
    interaction_window: int | str | Sequence[int | str] = (),
    interaction_by: str | Sequence[str] = (),
    genetic_map: PathLike | None = None,
    derived: str | None = None,
    ancestral: PathLike | None = None,
    keep: PathLike | None = None,
    covariates: PathLike | None = None,
    extract: PathLike | None = None,
    maf: float | None = None,
    regression_snps: PathLike | None = None,
    like: PathLike | None = None,
    frq: PathLike | None = None,
    n_samples: int | None = None,
    alpha: float | str | Sequence[float | str] | None = None,
    convention: str | None = None,
    products: bool = True,
    threads: int | None = None,
    memory: int | str | None = None,
    dry_run: bool = False,
    device: str = "cpu",
    shard: str | None = None,
    scheduler: "Scheduler | None" = None,
) -> Any:
    """Compute a panel's LD, directional LD and interaction scores, and store them.

    In any path, `@` stands for the chromosome. Repeating a call computes only what is missing.

    Args:
        panel: A `.bed`, `.pgen`, `.vcf.gz`, `.bcf` or `.bgen` file, or a folder of PolyFun's LD.
        out: The folder for the store.
        model: Model files, or presets: "base", "maf", "proximity", "interactions", "baseline-sp",
            "crowding", "distance-curve". With no model and no annotations: "maf", "interactions"
            and, given the derived allele, "proximity".
        annot: Single-SNP annotations: `.annot` files, or intervals in BED format.
        pair_annot: Pair annotations, binary or weighted: sparse matrices such as LDSPEC's
            `.pannot_mat.npz`, or tables with SNP1, SNP2 and WEIGHT.
        crowding: Add the "crowding" preset to the model, or to the default one.
        annot_dir: The folder with the annotation files of "baseline-sp".
        min_pairs: Choose its functional pair classes by this least number of ordered pairs. By
            default they are the paper's 7 and 19.
        skip_missing: Score those of its terms whose files are in the folder.
        window: The distance on each side, such as "1cM", "500kb" or "5Mb". By default 5 Mb with
            pair terms, else 1 cM, or 1 Mb if the panel has no genetic map. With covariates, 20 cM
            if the cohort is recently admixed.
        interaction_window: Windows for interaction scores, on each side: numbers of SNPs, or
            distances such as "10kb". They replace the default model's, and add to any other's.
        interaction_by: Annotations of the model. Each gives every window one more interaction
            score, whose partners are weighted by it.
        genetic_map: A map to take cM from, in place of the panel's.
        derived: Which allele is the derived one, "alt" or "minor". Pair terms need this, or
            `ancestral`, or a panel with the AA field.
        ancestral: A FASTA or a table of ancestral alleles.
        keep: A list of the people to use.
        covariates: The GWAS's covariates, such as principal components, to adjust LD for. People
            who lack any are left out.
        extract: A list of the SNPs to use.
        maf: Use only SNPs with a higher MAF.
        regression_snps: A list of the SNPs to keep scores for. All SNPs still count as partners.
        like: Scores to fit the new ones beside. Their SNPs, window, alpha and convention are used.
        frq: Allele frequencies, for LD files.
        n_samples: The people behind LD files, if they are not UK Biobank's.
        alpha: Partners count with weight (2p(1-p))^(1 + alpha). By default -1: all alike.
            One value weights every score. Several, or a range such as "-1:0:0.05", add the all-SNP
            and interaction scores at each.
        convention: "standard", the default, or "ldspec" or "ildsc" to reproduce that program.
        products: With pair terms under "standard", also store what the estimator "products" needs.
        threads: Cores to use; by default all.
        memory: The most to use, in bytes or such as "8GB". By default, most of the job's limit.
        dry_run: Write nothing, and return a `Forecast` of time, memory and disk, not the `Store`.
        device: "cpu", or "cuda" or "cuda:N" for a GPU. "torch-cpu" runs the GPU's code without one.
        shard: "I/N", to compute only the share of job I of N and return None. One more call
            without it finishes the store.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to compute the shards.
    """
    share = None if shard is None else Share.parse(str(shard))
    if share and scheduler is not None:
        raise InputError("--shard and --scheduler both share out the work. Give one.")
    scored, alphas = None, _alphas(alpha)
    own_alpha = alphas.pop() if len(alphas) == 1 else None
    if like is not None:
        from ldscope.store.sources import open_scores

        existing = open_scores(like)
        made = existing.manifest
        scored = SnpList(str(like), existing.scored_ids())
        window = window or made.window or None
        own_alpha = made.alpha if own_alpha is None else own_alpha
        convention = convention or (made.convention if made.convention in CONVENTIONS else None)
    if regression_snps is not None:
        scored = SnpList(
            str(regression_snps), read_snp_list(resolve(os.fspath(regression_snps), "snps"))
        )
    chosen = convention_named(convention or "standard")
    most_absent = 1.0 if chosen.name == "ldspec" else MOST_ABSENT
    named = _named_models(_listed(model), annot_dir, min_pairs, skip_missing, most_absent)
    settings = Settings(
        model=_model(named, annot, pair_annot, most_absent),
        convention=chosen,
        window=None if window is None else Window.parse(window),
        alpha=-1.0 if own_alpha is None else own_alpha,
        alphas=tuple(alphas),
        extra=Model(
            interaction_windows=interaction_windows(_words(interaction_window)),
            interaction_strata=tuple(_listed(interaction_by)),
        )
        + PRESETS["crowding" if crowding else "base"],
        derived=None if derived is None else derived.lower(),
        ancestral=reference_pattern(ancestral, "ancestral"),
        genetic_map=reference_pattern(genetic_map, "map"),
        keep=None if keep is None else Path(keep).expanduser(),
        covariates=None if covariates is None else Path(covariates).expanduser(),
        measure_structure=True,
        extract=None if extract is None else Path(resolve(os.fspath(extract), "snps")).expanduser(),
        maf=maf,
        scored=scored,
        frq=reference_pattern(frq, "frq"),
        n_samples=n_samples,
        products=products,
        memory=None if memory is None else parse_size(memory),
        device=device_named(device),
    )
    check_settings(settings)
    if scheduler is None:  # else the workers need the device, and this machine does not
        find_device(settings.device)
    source, folder = resolve(os.fspath(panel), "panel"), Path(out).expanduser()
    if dry_run:
        if share or scheduler is not None:
            log.warning("The forecast is for the whole store on this machine, not for one job.")
        return forecast(source, settings, thread_count(threads))
    if scheduler is None and not folder.exists():
        check_budget_early(source, settings)
    if share:
        score_share(source, folder, settings, share, thread_count(threads))
        return None
    with nullcontext() if scheduler is None else connect(scheduler) as client:
        return score_panel(source, folder, settings, thread_count(threads), client=client)


def _words(given: float | str | Iterable[float | str]) -> list[str]:
    """One value or several, each of which may be a list with commas."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [word.strip() for item in items for word in str(item).split(",") if word.strip()]


def _alphas(given: float | str | Iterable[float | str] | None) -> list[float]:
    """The distinct values, ascending.

    >>> _alphas(["-1:0:0.4", -0.45])
    [-1.0, -0.6, -0.45, -0.2]
    """
    words = [] if given is None else _words(given)
    return sorted({round(alpha, 10) + 0.0 for word in words for alpha in _alpha_range(word)})


def _alpha_range(word: str) -> list[float]:
    try:
        numbers = [float(part) for part in word.split(":")]
        if len(numbers) == 1:
            return numbers
        low, high, step = numbers if len(numbers) > 2 else (*numbers, _ALPHA_STEP)
        if 1 < (count := int((high - low) / step + 1e-9) + 1) <= _MOST_ALPHAS:
            return [low + i * step for i in range(count)]
    except (ValueError, ArithmeticError):
        pass
    raise InputError(
        f"Cannot read --alpha {word!r}. Give a number, or FROM:TO:STEP with 2 to {_MOST_ALPHAS} "
        "values, such as -1:0:0.05."
    )


def _named_models(
    names: list[str],
    folder: PathLike | None,
    min_pairs: int | None,
    skip_missing: bool,
    most_absent: float,
) -> list[Model]:
    @cache
    def preset() -> Model:
        from ldscope.model.baseline_sp import baseline_sp

        if folder is None:
            return load_model(BASELINE_SP)  # which asks for one
        return baseline_sp(
            folder, min_pairs=min_pairs, skip_missing=skip_missing, most_absent=most_absent
        )

    if min_pairs is not None and min_pairs < 0:
        raise InputError(f"--min-pairs must be 0 or more, not {min_pairs}.")
    models = [load_model(n, most_absent, partial(resolve, kind="genes"), preset) for n in names]
    has_options = folder is not None or min_pairs is not None or skip_missing
    if has_options and not preset.cache_info().currsize:
        raise InputError(
            f"--annot-dir, --min-pairs and --skip-missing are for {BASELINE_SP}. "
            f"Add --model {BASELINE_SP}, or leave them out."
        )
    return models


def _model(
    named: list[Model], annots: OneOrMore, pairs: OneOrMore, most_absent: float
) -> Model | None:
    parts = [*named]
    parts += [annotation_model(path, most_absent) for path in _listed(annots)]
    parts += [Model(pair_files=(PairFile(path),)) for path in _listed(pairs)]
    whole = sum(parts, Model())
    _ = whole.paths  # a mistyped path fails before the panel is read
    return whole if parts else None


def check_settings(settings: Settings) -> None:
    if settings.derived not in (None, *CHOICES):
        raise InputError(f"--derived is {' or '.join(CHOICES)}, not {settings.derived!r}.")
    if settings.derived and settings.ancestral:
        raise InputError("--derived and --ancestral both name the derived allele. Give one.")
    for alpha in (settings.alpha, *settings.alphas):
        if not -1 <= alpha <= 1:
            raise InputError(f"--alpha must lie from -1 (plain LD scores) to 1, not {alpha}.")
    if settings.maf is not None and not 0 <= settings.maf < 0.5:
        raise InputError(f"--maf must lie from 0 to 0.5, not {settings.maf:g}. For 1%, give 0.01.")
    if settings.n_samples is not None and settings.n_samples < 3:
        raise InputError(f"--n-samples must be at least 3, not {settings.n_samples}.")


def reference_pattern(given: PathLike | None, kind: str) -> str | None:
    """A path that exists, perhaps with `@`, from itself or from the name of reference data."""
    if given is None:
        return None
    expand(pattern := resolve(os.fspath(given), kind))
    return pattern


def _listed(given: OneOrMore) -> list[str]:
    return [
        os.fspath(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
