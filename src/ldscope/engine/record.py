"""What result.json and the log say of a fit and of each trait."""

import logging
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from ldscope import __version__
from ldscope.engine.design import Design
from ldscope.engine.diagnoses import FEW_SNPS, Diagnosis, mixed_ancestry, short_genome
from ldscope.engine.maf_classes import MafClass
from ldscope.engine.observed import Observed
from ldscope.engine.options import FitOptions
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.formats.files import digest, expand
from ldscope.formats.frames import frame_digest
from ldscope.results.result import FORMAT, FORMAT_VERSION
from ldscope.store.manifest import ALL, COMMON
from ldscope.sumstats.sources import Source

logger = logging.getLogger(__name__)


def fit_record(
    analysis: str, scores: ScoreSet, options: FitOptions, **more: object
) -> dict[str, Any]:
    """`more` gives `notes`, `traits` (a `trait_record` by name), `failures` and any other keys."""
    versions = {"ldscope": __version__, "python": platform.python_version()}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "analysis": analysis,
        "versions": versions | {"numpy": np.__version__, "polars": pl.__version__},
        "options": option_record(options),
        "scores": scores.record(),
        "notes": [],
        "traits": {},
        "failures": {},
    } | more


def term_record(scores: ScoreSet, design: Design, classes: Sequence[MafClass]) -> dict[str, Any]:
    """Each reported term's description and size. Pairs are ordered, and an unknown size is None."""
    manifest, sums = scores.manifest, scores.sums
    backgrounds = {c: group.size for group in classes for c in group.terms}
    snp_terms = [
        asdict(manifest.snp_terms[c])
        | {
            "size": _finite(sums.sizes[ALL, c]),
            "size_common": _finite(sums.sizes[COMMON, c]),
            "background_size": _finite(backgrounds.get(c, sums.sizes[design.counted, 0])),
        }
        for c in design.snp_terms
    ]
    counts = sums.n_pairs(manifest.pair_terms)
    divisors = np.where(counts > 0, counts, np.nan)
    pair_terms = [
        asdict(manifest.pair_terms[k])
        | {
            "size": _finite(counts[k]),
            "mean_distance": _finite(sums.pair_distance_sum[k] / divisors[k]),
            "mean_r": _finite(sums.pair_r[ALL, 0, k] / divisors[k]),
        }
        for k in design.pair_terms
    ]
    return {"snp_terms": snp_terms, "pair_terms": pair_terms}


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def trait_record(
    trait: Observed,
    source: Source,
    scores: ScoreSet,
    options: FitOptions,
    warnings: Sequence[str] = (),
    diagnoses: Sequence[Diagnosis] = (),
) -> dict[str, Any]:
    """Log a trait, and describe it. The diagnoses from reading it are added to those given."""
    diagnoses = [*trait.diagnoses, *mixed_ancestry(scores.manifest), *diagnoses]
    if scores.manifest.n_scored < FEW_SNPS:  # a whole genome's positions are not read for this
        diagnoses += short_genome(scores.span)
    doubts = [*warnings, *(diagnosis.message for diagnosis in diagnoses)]
    _log(trait, doubts)
    return {
        "inputs": _digests(source),
        "n_read": trait.n_read,
        "n_scored": trait.n_scored,
        "n_matched": trait.n_matched,
        "n_snps": trait.count,
        "chisq_max": json_number(trait.chisq_max),
        "snps_lost": {reason: int(count) for reason, count in trait.losses.items()},
        "mean_n": trait.mean(trait.n),
        "mean_chi2": trait.mean(trait.chi2),
        "ld": ld_kind(trait, scores, options),
        "diagnoses": [diagnosis._asdict() for diagnosis in diagnoses],
        "warnings": list(warnings),
        "notes": [*trait.notes, *doubts],
    }


def _digests(source: Source) -> dict[str, str]:
    if isinstance(source, pl.DataFrame):
        return {"data frame": frame_digest(source)}
    return {str(file): digest(file) for file in expand(source).values() if file.is_file()}


def ld_kind(trait: Observed, scores: ScoreSet, options: FitOptions) -> str:
    return options.ld or ("in-sample" if scores.manifest.n_samples >= trait.max_n else "external")


def option_record(options: Any) -> dict[str, Any]:
    """A dataclass of options, as JSON can hold it."""
    return asdict(options, dict_factory=lambda items: {k: json_number(v) for k, v in items})


def json_number(value: float | None) -> float | str | None:
    """JSON has no infinity."""
    return "inf" if value == np.inf else value


def log_notes(notes: Sequence[str]) -> None:
    """Log what is to be said of the model."""
    for note in notes:
        logger.log(logging.INFO if note.startswith("Left out") else logging.WARNING, note)


class Failures(dict[str, str]):
    """Why each trait failed, so that one bad trait does not lose the others."""

    @contextmanager
    def of(self, trait: str) -> Iterator[None]:
        """Put bad input inside the block down to this trait, and carry on after the block."""
        try:
            yield
        except (InputError, OSError) as error:
            self[trait] = str(error)

    def error(self) -> InputError:
        """What to raise when no trait is left."""
        messages = list(dict.fromkeys(self.values()))
        if len(messages) == 1:
            return NothingFitted(messages[0], self)
        each = "".join(f"\n  {t}: {text.removeprefix(f'{t}: ')}" for t, text in self.items())
        return NothingFitted(f"No trait could be fitted.{each}", self)


class NothingFitted(InputError):
    """Every trait failed, each for its reason in `failures`."""

    def __init__(self, message: str, failures: Failures | None = None) -> None:
        super().__init__(message)
        self.failures = failures or Failures()


def _log(trait: Observed, warnings: Sequence[str]) -> None:
    logger.info("%s: %s SNPs in the regression.", trait.trait, f"{trait.count:,}")
    for reason, count in trait.losses.items():
        if count:
            logger.info("  %s left out: %s", f"{count:,}", reason)
    for note in trait.notes:
        logger.info("  %s", note)
    for note in warnings:
        logger.warning("%s: %s", trait.trait, note)
