"""The terms and totals of several score sets that are fitted side by side."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from ldscope.arrays import Floats, Mask
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, PairTerm, SnpTerm
from ldscope.model.window import interaction_windows
from ldscope.store import totals
from ldscope.store.alphas import AlphaGrid
from ldscope.store.manifest import ALL, COMMON, Manifest, Sums
from ldscope.store.published.common import unused
from ldscope.store.reader import ScoreStore, pick
from ldscope.thresholds import SAME_PANEL_RATIO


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
