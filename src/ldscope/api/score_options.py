"""The options of `score`, and their translation into its settings."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import TypedDict

from ldscope.api.arguments import listed
from ldscope.api.staging import Ids, Stage, Table, Tables
from ldscope.cluster.client import Scheduler
from ldscope.errors import InputError
from ldscope.formats.files import PathLike, expand, user_path
from ldscope.formats.id_list import read_snp_list
from ldscope.model.annotations import MOST_ABSENT
from ldscope.model.model import BASELINE_SP, PRESETS, Model, annotation_model, load_model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window, interaction_windows
from ldscope.scoring.derived import CHOICES
from ldscope.scoring.device import device_named
from ldscope.scoring.memory import parse_size
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, SnpList, convention_named
from ldscope.store.reference import resolve

_ALPHA_STEP, _MOST_ALPHAS = 0.05, 201


class ScoreOptions(TypedDict, total=False):
    """The keyword arguments of `score`.

    Attributes:
        model: Model files, or presets: "base", "maf", "proximity", "interactions", "baseline-sp",
            "crowding", "distance-curve". With no model and no annotations: "maf", "interactions"
            and, given the derived allele, "proximity".
        annot: Single-SNP annotations: `.annot` files, intervals in BED format, or frames with SNP
            and a column a term.
        pair_annot: Pair annotations, binary or weighted: sparse matrices such as LDSPEC's
            `.pannot_mat.npz`, or tables with SNP1, SNP2 and WEIGHT. A mapping names frames' terms.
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
        trust_map: Use the map even if it seems to be cut short or in Morgans.
        derived: Which allele is the derived one, "alt" or "minor". Pair terms need this, or
            `ancestral`, or a panel with the AA field.
        ancestral: A FASTA or a table of ancestral alleles.
        keep: The people to use: a file, a list of IDs, or a frame with IID and perhaps FID.
        covariates: The GWAS's covariates, such as principal components, to adjust LD for. People
            who lack any are left out.
        extract: The SNPs to use: a file, a list of IDs, or a frame with SNP.
        maf: Use only SNPs with a higher MAF.
        regression_snps: Likewise the SNPs to keep scores for. All SNPs still count as partners.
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
        device: "cpu", or "cuda" or "cuda:N" for a GPU. "torch-cpu" runs the GPU's code without one.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to compute the shards.
    """

    model: PathLike | Sequence[PathLike]
    annot: Tables
    pair_annot: Tables
    crowding: bool
    annot_dir: PathLike | None
    min_pairs: int | None
    skip_missing: bool
    window: str | None
    interaction_window: int | str | Sequence[int | str]
    interaction_by: str | Sequence[str]
    genetic_map: PathLike | None
    trust_map: bool
    derived: str | None
    ancestral: Table | None
    keep: Ids | None
    covariates: Table | None
    extract: Ids | None
    maf: float | None
    regression_snps: Ids | None
    like: PathLike | None
    frq: PathLike | None
    n_samples: int | None
    alpha: float | str | Iterable[float | str] | None
    convention: str | None
    products: bool
    threads: int | None
    memory: int | str | None
    device: str
    scheduler: "Scheduler | None"


DEFAULTS = {
    "crowding": False,
    "skip_missing": False,
    "trust_map": False,
    "products": True,
    "device": "cpu",
}


def score_settings(options: ScoreOptions, stage: Stage) -> ScoreSettings:
    """Check the options, and find or write the files that they name."""
    given = SimpleNamespace(**dict.fromkeys(ScoreOptions.__annotations__) | DEFAULTS | options)
    scored, alphas = None, _alphas(given.alpha)
    own_alpha = alphas.pop() if len(alphas) == 1 else None
    window, convention = given.window, given.convention
    if given.like is not None:
        from ldscope.store.sources import open_scores

        existing = open_scores(given.like)
        made = existing.manifest
        scored = SnpList(str(existing.path), existing.scored_ids())
        window = window or made.window or None
        own_alpha = made.alpha if own_alpha is None else own_alpha
        convention = convention or (made.convention if made.convention in CONVENTIONS else None)
    if given.regression_snps is not None:
        path = stage.snps(given.regression_snps, "regression_snps")
        scored = SnpList(stage.labels.get(path, path), read_snp_list(resolve(path, "snps")))
    chosen = convention_named(convention or "standard")
    most_absent = 1.0 if chosen.name == "ldspec" else MOST_ABSENT
    names = [os.fspath(name) for name in listed(given.model)]
    named = _named_models(names, given.annot_dir, given.min_pairs, given.skip_missing, most_absent)
    annots, pairs = (stage.terms(getattr(given, name), name) for name in ("annot", "pair_annot"))
    settings = ScoreSettings(
        model=_model(named, annots, pairs, most_absent),
        convention=chosen,
        window=None if window is None else Window.parse(str(window)),
        alpha=-1.0 if own_alpha is None else own_alpha,
        alphas=tuple(alphas),
        extra=Model(
            interaction_windows=interaction_windows(_words(given.interaction_window)),
            interaction_strata=tuple(listed(given.interaction_by)),
        )
        + PRESETS["crowding" if given.crowding else "base"],
        genetic_map=_pattern(given.genetic_map, "map"),
        trust_map=given.trust_map,
        keep=None if given.keep is None else _path(stage.people(given.keep, "keep")),
        covariates=None if given.covariates is None else _path(stage.covariates(given.covariates)),
        measure_structure=True,
        scored=scored,
        frq=_pattern(given.frq, "frq"),
        n_samples=given.n_samples,
        products=given.products,
        memory=None if given.memory is None else parse_size(given.memory),
        device=device_named(given.device),
    )
    return with_snp_options(
        settings, stage, given.derived, given.ancestral, given.extract, given.maf
    )


def with_snp_options(
    settings: ScoreSettings,
    stage: Stage,
    derived: str | None,
    ancestral: Table | None,
    extract: Ids | None,
    maf: float | None,
) -> ScoreSettings:
    """Add the options that `simulate` has too, and check the whole."""
    alleles = None if ancestral is None else stage.table(ancestral, "ancestral")
    settings = replace(
        settings,
        derived=None if derived is None else derived.lower(),
        ancestral=_pattern(alleles, "ancestral"),
        extract=None if extract is None else _path(resolve(stage.snps(extract, "extract"), "snps")),
        maf=None if maf is None else float(maf),
    )
    _check(settings)
    return settings


def _path(text: str) -> Path:
    return user_path(text)


def _words(given: object) -> list[str]:
    """One value or several, each of which may be a list with commas."""
    return [word.strip() for item in listed(given) for word in str(item).split(",") if word.strip()]


def _alphas(given: float | str | Iterable[float | str] | None) -> list[float]:
    """The distinct values, ascending.

    >>> _alphas(["-1:0:0.4", -0.45])
    [-1.0, -0.6, -0.45, -0.2]
    """
    words = _words(given)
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
    named: list[Model], annots: list[str], pairs: list[str], most_absent: float
) -> Model | None:
    parts = [*named]
    parts += [annotation_model(path, most_absent) for path in annots]
    parts += [Model(pair_files=(PairFile(path),)) for path in pairs]
    whole = sum(parts, Model())
    _ = whole.paths  # a mistyped path fails before the panel is read
    return whole if parts else None


def _check(settings: ScoreSettings) -> None:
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


def _pattern(given: PathLike | None, kind: str) -> str | None:
    """A path that exists, perhaps with `@`, from itself or from the name of reference data."""
    if given is None:
        return None
    expand(pattern := resolve(os.fspath(given), kind))
    return pattern
