"""Join several score sets, and any weights, by SNP."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.store.joint_model import JointModel
from ldscope.store.published.common import chromosome_shards, rows_in
from ldscope.store.reader import HeldStore, ScoreStore


def combine(parts: Sequence[ScoreStore], weights: ScoreStore | None) -> ScoreStore:
    """The terms of all `parts`, on the SNPs that they and `weights` share."""
    if len(parts) == 1 and (weights is None or weights is parts[0]):
        return parts[0]
    notes = [note for part in parts for note in part.manifest.notes]
    on_totals = [note for part in parts for note in part.manifest.notes_on_totals]
    _check_alike(parts, notes)
    model = JointModel(parts, notes)
    if len({part.manifest.convention for part in parts}) > 1:
        notes.append(
            "The scores follow `standard` and `ildsc`. Their single-SNP scores agree, and the fit "
            f"follows `{model.convention}`."
        )
    lead = model.lead
    weighted = (p for p in model.with_base if p.manifest.has_weights)
    weigher = weights or max(weighted, key=lambda p: p.manifest.source is None, default=None)
    sources = (*parts, weights) if weights else tuple(parts)
    join = _Join(lead, sources, notes)
    origins = model.origins | {"weight_ld": (weigher or lead, "weight_ld")}
    described = next((part for part in parts if part.manifest.source is None), lead)
    origins |= {name: (described, name) for name in ("A1", "A2", "FREQ", "MAF")}
    sums, panel = model.sums(on_totals)

    def scores(chromosome: str, columns: Sequence[str]) -> pl.DataFrame:
        wanted = {name: origins.get(name, (lead, name)) for name in columns}
        found: dict[str, pl.Series] = {}
        for part in {id(part): part for part, _ in wanted.values()}.values():
            names = {ours: theirs for ours, (origin, theirs) in wanted.items() if origin is part}
            table = join.read(part, chromosome, list(dict.fromkeys(names.values())))
            found |= {ours: table.get_column(theirs).alias(ours) for ours, theirs in names.items()}
        return pl.DataFrame([found[name] for name in columns])

    def snps(chromosome: str) -> pl.DataFrame:
        table = model.panel(chromosome) if panel else lead.panel_of(chromosome)
        scored = scores(chromosome, ["SNP"])["SNP"]
        return table.with_columns(scored=pl.col("SNP").is_in(scored.implode()))

    manifests = [part.manifest for part in parts]
    manifest = replace(
        lead.manifest,
        convention=model.convention,
        n_samples=min(m.n_samples for m in manifests),
        structure=max((m.structure for m in manifests if m.structure is not None), default=None),
        derived=next((m.derived for m in manifests if m.pair_terms), lead.manifest.derived),
        snp_terms=tuple(model.snp_terms),
        pair_terms=tuple(model.pair_terms),
        interaction_windows=tuple(model.windows),
        interaction_strata=model.strata,
        has_local_ld=model.has_local_ld,
        alpha_grid=model.alpha_grid,
        product_chunk=0,
        shards=chromosome_shards(lead.manifest.chromosome_sizes, join.counts),
        source=next((m.source for m in manifests if m.source), None),
        has_weights=weigher is not None,
        has_annotations=panel,
        has_pairs=panel and all(m.has_pairs for m in manifests),
        notes=tuple(dict.fromkeys(notes)),
        notes_on_totals=tuple(dict.fromkeys(on_totals)),
    )
    sums = replace(sums, weighted=model.weighted_totals(manifest.weighted_columns))
    known = [
        ([places[c] for c in terms], overlap)
        for part, places in zip(parts, model.snp_places, strict=True)
        for terms, overlap in part.known_overlaps()
        if len(set(places)) == len(part.manifest.snp_terms)
    ]
    name = Path(" + ".join(str(part.path) for part in parts))
    return HeldStore(name, manifest, sums, scores, snps, model.pairs, sources, known)


def _check_alike(parts: Sequence[ScoreStore], notes: list[str]) -> None:
    first = parts[0]
    for part in parts[1:]:
        ours, theirs = first.manifest, part.manifest
        if not np.isclose(ours.alpha, theirs.alpha):
            raise InputError(
                f"{first.path} has alpha {ours.alpha:g} and {part.path} has {theirs.alpha:g}, so "
                "their terms are on different scales. Score both with one --alpha."
            )
        if (ours.convention == "ldspec") != (theirs.convention == "ldspec"):
            raise InputError(
                f"{first.path} follows `{ours.convention}` and {part.path} `{theirs.convention}`, "
                "which scale and correct LD differently. Score both with one --convention."
            )
        if (ours.n_covariates, ours.covariates) != (theirs.n_covariates, theirs.covariates):
            counts = (
                f"{first.path} is adjusted for {ours.n_covariates} covariate(s) and {part.path} "
                f"for {theirs.n_covariates}"
            )
            if ours.n_covariates != theirs.n_covariates and not (ours.source or theirs.source):
                raise InputError(f"{counts}, so their LD differs. Give both the same --covariates.")
            notes.append(f"{counts}, not from one file. All scores should have the same LD.")
        if ours.window and theirs.window and ours.window != theirs.window:
            notes.append(
                f"{first.path} has a window of {ours.window} and {part.path} one of "
                f"{theirs.window}. Terms with the wider window can take signal from the others."
            )


class _Join:
    """For each source and chromosome, the rows of the SNPs that all share, in the lead's order."""

    def __init__(self, lead: ScoreStore, sources: Sequence[ScoreStore], notes: list[str]) -> None:
        others = {id(source): source for source in sources if source is not lead}
        self._rows: dict[tuple[int, str], pl.Series] = {}  # none where all are taken, in order
        self.counts: dict[str, int] = {}
        for chromosome in lead.manifest.chromosome_sizes:
            ids = lead.scores_of(chromosome, ["SNP"])["SNP"]
            rows = {}
            for key, other in others.items():
                theirs = other.scores_of(chromosome, ["SNP"])["SNP"]
                if not theirs.equals(ids):
                    rows[key] = rows_in(ids, theirs).set(ids.is_duplicated(), None)
            self.counts[chromosome] = len(ids)
            if rows:
                shared = np.logical_and.reduce([r.is_not_null().to_numpy() for r in rows.values()])
                own = pl.Series(np.flatnonzero(shared))
                self.counts[chromosome] = len(own)
                for key in (id(lead), *others):
                    self._rows[key, chromosome] = rows[key].gather(own) if key in rows else own
        total, everything = sum(self.counts.values()), [lead, *others.values()]
        if not total:
            raise InputError(
                f"{some(source.path for source in everything)} have no SNP in common. Use scores "
                "and weights with the same kind of SNP ID, on the same chromosomes."
            )
        lost = [
            f"{s.manifest.n_scored - total:,} of {s.path}"
            for s in everything
            if s.manifest.n_scored > total
        ]
        if lost:
            notes.append(
                f"Left out, to keep the {total:,} SNPs that all scores and weights share: "
                f"{some(lost, 20)}."
            )

    def read(self, source: ScoreStore, chromosome: str, columns: Sequence[str]) -> pl.DataFrame:
        table = source.scores_of(chromosome, columns)
        rows = self._rows.get((id(source), chromosome))
        return table if rows is None else table[rows]
