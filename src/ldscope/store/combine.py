"""Join several score sets, and any weights, by SNP, with the terms and totals of all."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, some
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, PairTerm, SnpTerm
from ldscope.model.window import interaction_windows
from ldscope.store import totals
from ldscope.store.alphas import AlphaGrid
from ldscope.store.manifest import ALL, COMMON, Manifest, Sums
from ldscope.store.published.common import chromosome_shards, rows_in, unused
from ldscope.store.reader import HeldStore, ScoreStore, pick
from ldscope.thresholds import SAME_PANEL_RATIO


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


class JointModel:
    """The terms of several score sets under distinct names, with one `base`: that of `lead`."""

    def __init__(self, parts: Sequence[ScoreStore], notes: list[str]) -> None:
        self.parts = parts
        self.with_base = _with_base(parts)
        self.lead = (self.with_base or parts)[0]
        self.snp_terms: list[SnpTerm] = [self.lead.manifest.snp_terms[0]]
        self.pair_terms: list[PairTerm] = []
        self.windows: list[int | str] = []
        self.snp_places: list[list[int]] = []  # where each part's terms have gone
        self.pair_places: list[list[int]] = []
        self.origins: dict[str, tuple[ScoreStore, str]] = {}  # a score's part, and its name there
        self.convention = _deciding(parts).convention
        for part in parts:
            self._add(part, notes)
        self.alpha_grid = self._alpha_grid()
        if len(self.with_base) > 1:
            notes.append(f"Left out as repeats: all `base` scores but that of {self.lead.path}.")

    def _add(self, part: ScoreStore, notes: list[str]) -> None:
        def placed(term: SnpTerm | PairTerm, terms: list, kind: str, name: str) -> int:
            free = unused(name, [other.name for other in terms])
            if free != term.name:
                notes.append(f"The term {term.name} of {part.path} is named {free} here.")
            terms.append(replace(term, name=free))
            self.origins[f"{kind}:{free}"] = part, f"{kind}:{term.name}"
            return len(terms) - 1

        base, *terms = part.manifest.snp_terms
        places = [0]
        if part.manifest.has_base and not any(part is other for other in self.with_base):
            places = [placed(base, self.snp_terms, "ld", part.path.name.strip(".@") or "score")]
        self.snp_places.append(places + [placed(t, self.snp_terms, "ld", t.name) for t in terms])
        self.pair_places.append(
            [placed(t, self.pair_terms, "dld", t.name) for t in part.manifest.pair_terms]
        )
        if part.manifest.convention == self.convention:
            self._add_windows(part, notes)
        elif part.manifest.interaction_windows:
            notes.append(
                f"Left out: the interaction scores of {part.path}, as `{part.manifest.convention}` "
                f"defines them otherwise than `{self.convention}`. To fit them, give it first."
            )

    def _add_windows(self, part: ScoreStore, notes: list[str]) -> None:
        for window in part.manifest.interaction_windows:
            if len(interaction_windows([*self.windows, window])) == len(self.windows):
                notes.append(f"Left out as a repeat: the score int:{window} of {part.path}.")
            else:
                self.windows = list(interaction_windows([*self.windows, window]))
                self.origins[f"int:{window}"] = part, f"int:{window}"
                if part.manifest.has_local_ld:
                    self.origins[f"near:{window}"] = part, f"near:{window}"
        for term, c in zip(part.manifest.snp_terms, self.snp_places[-1], strict=True):
            if term.name in part.manifest.interaction_strata:
                for window in part.manifest.interaction_windows:
                    name = f"int:{window}:{self.snp_terms[c].name}"
                    self.origins[name] = part, f"int:{window}:{term.name}"

    @property
    def strata(self) -> tuple[str, ...]:
        """The terms by which every window's interaction score is split."""
        names = (term.name for term in self.snp_terms if self.windows)
        return tuple(n for n in names if all(f"int:{w}:{n}" in self.origins for w in self.windows))

    @property
    def has_local_ld(self) -> bool:
        return bool(self.windows) and all(f"near:{w}" in self.origins for w in self.windows)

    def _alpha_grid(self) -> AlphaGrid | None:
        """The grid of a part that has one, if all the interaction scores are that part's."""
        scores = [f"int:{window}" for window in self.windows]
        for part in self.parts:
            grid = part.manifest.alpha_grid
            if grid and all(self.origins[score][0] is part for score in scores):
                self.origins |= {name: (part, name) for name in part.manifest.node_columns}
                return grid
        return None

    def weighted_totals(self, columns: Sequence[str]) -> Floats:
        totals = [
            part.weighted_total(name) for part, name in map(self.origins.__getitem__, columns)
        ]
        return np.reshape(totals, (-1, 2)).T

    def sums(self, notes: list[str]) -> tuple[Sums, bool]:
        """The totals, and whether one table holds the annotations of all terms."""
        if len(self.parts) == 1:
            return self.lead.sums, self.lead.manifest.has_annotations
        sums = Sums.unknown(len(self.snp_terms), len(self.pair_terms))
        placed = zip(self.parts, self.snp_places, self.pair_places, strict=True)
        for part, snps, pairs in sorted(placed, key=lambda entry: entry[0] is self.lead):
            if _chromosomes(part) == _chromosomes(self.lead):
                sums.place(self._known_sums(part), snps, pairs)
                if snps[0]:  # an annotation of which only the size is known
                    size = part.sums.overlap[:, 0, 0]
                    sums.overlap[:, 0, snps[0]] = sums.overlap[:, snps[0], 0] = size
            else:
                notes.append(
                    f"{part.path} and {self.lead.path} cover different chromosomes, so their "
                    "terms cannot be summed and h2 is blank. Give both the same chromosomes."
                )
        if reason := self._unlike_panels():
            sums.overlap[:, 1:, 1:] = sums.pair_counts[:, 1:] = sums.pair_r[:, 1:] = np.nan
            notes.append(f"h2 and enrichment by term are blank, and so is any xi: {reason}.")
            return sums, False
        if not all(part.manifest.has_annotations for part in self.parts):
            return sums, False  # those without have only `base`, whose overlaps are sizes
        self._fill(sums)
        return sums, True

    def _unlike_panels(self) -> str | None:
        """Why the overlaps between the parts' terms cannot be counted, if they cannot."""
        lead, annotated = self.lead, [p for p in self.parts if p.manifest.has_annotations]
        for part, places in zip(self.parts, self.snp_places, strict=True):
            if not part.manifest.has_annotations:
                if places != [0]:
                    return f"{part.path} comes without annotations, so overlaps are not known"
                sizes = [other.sums.overlap[:, 0, 0] for other in (part, *annotated, lead)]
                same = [np.isclose(sizes[0], size, rtol=1e-4) for size in sizes[1:]]
                if not all(side[ALL] or side[COMMON] for side in same):
                    return f"{part.path} has another number of SNPs than the other panels"
        for part in annotated[1:]:
            if part.manifest.chromosome_sizes != annotated[0].manifest.chromosome_sizes:
                return f"{part.path} and {annotated[0].path} come from panels of different SNPs"
        for chromosome in _chromosomes(annotated[0]) if len(annotated) > 1 else ():
            lists = [(part, part.panel_of(chromosome, ["SNP"])["SNP"]) for part in annotated]
            lists = [(part, ids) for part, ids in lists if not ids.has_nulls()]  # thin files
            for part, ids in lists[1:]:
                if not ids.equals(lists[0][1]):
                    return f"{part.path} and {lists[0][0].path} list different SNPs"
        return None

    def panel(self, chromosome: str) -> pl.DataFrame:
        """All SNPs of the parts' common panel, with every term's annotation."""
        tables = [part.panel_of(chromosome) for part in self.parts]
        described = max(tables, key=lambda table: table["MAF"].is_not_nan().sum())
        columns = {}
        for part, table, places in zip(self.parts, tables, self.snp_places, strict=True):
            for term, c in zip(part.manifest.snp_terms, places, strict=True):
                name = f"annot:{self.snp_terms[c].name}"
                columns[c] = table.get_column(f"annot:{term.name}").alias(name)
        leading = pick(described, ["SNP", "BP", "CM", "A1", "A2", "FREQ", "MAF", "scored"])
        return leading.hstack([columns[c] for c in sorted(columns)])

    def pairs(self, chromosome: str) -> PairSet:
        parts = [part.pairs_of(chromosome) for part in self.parts]
        renumbered = zip(parts, self.pair_places, strict=True)
        return PairSet.concatenate(
            [replace(p, term=np.array(k, np.int32)[p.term]) for p, k in renumbered]
        )

    def _fill(self, sums: Sums) -> None:
        """Count what no part knew by itself."""
        n_pair_terms, parts = len(self.pair_terms), []
        has_pairs = n_pair_terms and all(part.manifest.has_pairs for part in self.parts)
        for chromosome in self.lead.manifest.chromosome_sizes:
            table, part = self.panel(chromosome), Sums.unknown(len(self.snp_terms), n_pair_terms)
            maf = table["MAF"].to_numpy().astype(np.float64)
            values = [table.get_column(f"annot:{t.name}").to_numpy() for t in self.snp_terms]
            common, alpha = self._common(maf), self.lead.manifest.alpha
            weights = None if alpha == -1 else (2 * maf * (1 - maf)) ** (1 + alpha)
            pairs = self.pairs(chromosome) if has_pairs else None
            totals.count_into(part, values, common, pairs, weights)
            parts.append(part)
        counted = sum(parts[1:], parts[0])
        for name in ("sizes", "overlap", "pair_counts", "pair_overlap"):
            known = getattr(sums, name)
            np.copyto(known, getattr(counted, name), where=np.isnan(known))

    def _common(self, maf: Floats) -> Mask | None:
        """By the rule that the parts' own totals followed."""
        if any(part.manifest.source for part in self.parts):
            return totals.common_when_published(maf)
        return totals.common_when_scored(maf, self.convention)

    def _known_sums(self, part: ScoreStore) -> Sums:
        """Without frequencies a part took all SNPs for common, which holds only if all did."""
        sums = deepcopy(part.sums)
        if part.lacks_frequencies() and not all(p.lacks_frequencies() for p in self.parts):
            for total in (sums.sizes, sums.overlap, sums.pair_counts, sums.pair_r):
                total[COMMON] = np.nan
        return sums


def _deciding(parts: Sequence[ScoreStore]) -> Manifest:
    """Whose convention holds: the first with interaction scores, or else any other program's."""
    manifests = [part.manifest for part in parts]
    deciding = [m for m in manifests if m.interaction_windows]
    deciding += [m for m in manifests if m.convention != "standard"]
    return (deciding or manifests)[0]


def _chromosomes(part: ScoreStore) -> set[str]:
    return set(part.manifest.chromosome_sizes)


def _with_base(parts: Sequence[ScoreStore]) -> list[ScoreStore]:
    """The parts that have an all-SNP score.

    LDSC names any single score L2. Without its annotation, it is taken for an all-SNP score
    unless its M is below that of other published scores, or it is far below another `base`.
    """
    found = [part for part in parts if part.manifest.has_base]

    def is_bare(part: ScoreStore) -> bool:
        is_ldsc_score = part.manifest.source == "ldsc" and len(part.manifest.snp_terms) == 1
        return is_ldsc_score and not part.manifest.has_annotations

    if len(found) < 2 or not any(map(is_bare, found)):
        return found
    means = [
        np.mean(p.scores_of(p.manifest.shards[-1].chromosome, [f"ld:{BASE}"]).to_numpy())
        for p in found
    ]
    sizes = [p.sums.overlap[COMMON, 0, 0] for p in found if p.manifest.source]

    def is_less(part: ScoreStore, mean: float) -> bool:
        smaller = any(part.sums.overlap[COMMON, 0, 0] < 0.999 * size for size in sizes)
        return smaller or mean < SAME_PANEL_RATIO * max(means)

    return [
        p for p, mean in zip(found, means, strict=True) if not (is_bare(p) and is_less(p, mean))
    ] or found
