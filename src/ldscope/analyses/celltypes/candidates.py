"""Find the terms to test and their controls, and lay their scores along the baseline's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from ldscope import progress
from ldscope.engine.design import matching
from ldscope.engine.scores import ScoreSet
from ldscope.errors import Failures, InputError, remedy, some
from ldscope.formats import score_files
from ldscope.formats.score_files import beside, find_files, is_ldcts, read_ldcts, stem_of
from ldscope.model.terms import BASE
from ldscope.store.manifest import ALL, COMMON
from ldscope.store.published.common import rows_in, unused
from ldscope.store.published.ldsc import open_ldsc
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import Spec, open_scores


@dataclass(frozen=True)
class TermScores:
    """Some terms' scores, as (terms, rows of the baseline); 0 where a SNP is `absent`."""

    names: list[str]
    values: NDArray[np.floating]
    sizes: NDArray[np.float64]  # ldsc's M; 0 where it is not known
    absent: NDArray[np.intp]

    @classmethod
    def stack(cls, parts: Sequence["TermScores"], n_rows: int) -> "TermScores":
        return cls(
            [name for part in parts for name in part.names],
            np.concatenate([np.empty((0, n_rows), np.float32), *(p.values for p in parts)]),
            np.concatenate([np.empty(0), *(part.sizes for part in parts)]),
            np.unique(np.concatenate([np.empty(0, np.intp), *(part.absent for part in parts)])),
        )


@dataclass(frozen=True)
class Batch:
    """Tested terms with the same controls and SNPs. Batches that share `controls` share a fit."""

    tested: TermScores
    controls: TermScores  # its `absent` is that of the whole fit


class TermSource:
    """One store or set of score files."""

    def __init__(self, spec: Spec, baseline: ScoreSet, all_snps: bool) -> None:
        files = {} if isinstance(spec, ScoreStore) else find_files(spec, score_files.SCORES)
        # Annotation files can be ten times the scores' size, and tau does not need them.
        self._store = open_ldsc(str(spec), files, None) if files else open_scores(spec)
        self._baseline, manifest = baseline, self._store.manifest
        _check_alike(self._store, baseline)
        terms = manifest.snp_terms[not manifest.has_base :]
        self._columns = [f"ld:{term.name}" for term in terms]
        self.names = [term.name for term in terms]
        self.testable = [i for i, name in enumerate(self.names) if name != BASE]
        self._sizes = self._store.sums.overlap[ALL if all_snps else COMMON, 0, -len(terms) :]
        if files:
            suffix = score_files.M_ALL if all_snps else score_files.M_COMMON
            self._sizes = _sizes_beside([*files.values()], suffix, self.names)
        if self.names == [BASE] and manifest.source == "ldsc":  # ldsc calls any single score L2
            self.names, self.testable = [_label(spec)], [0]
        if not self.testable:
            raise InputError(f"{self._store.path} has no term but `base`. Score it with --annot.")

    def read(self, terms: Sequence[int], out: NDArray | None, dtype: DTypeLike) -> TermScores:
        """These terms' scores, in `out` if it is given."""
        if out is None:
            out = np.empty((len(terms), self._baseline.manifest.n_scored), dtype)
        for chromosome, span in self._baseline.chromosomes.items():
            table = self._store.scores_of(chromosome, [self._columns[i] for i in terms])
            if (rows := self._rows.get(chromosome)) is not None:
                table = table[rows].fill_null(0)
            for values, column in zip(out, table, strict=True):
                values[span] = column.to_numpy()
        sizes = np.nan_to_num(self._sizes[list(terms)])
        return TermScores([self.names[i] for i in terms], out, sizes, self.absent)

    @cached_property
    def absent(self) -> NDArray[np.intp]:
        """The baseline's rows that have no score here."""
        spans = self._baseline.chromosomes
        found = (spans[c].start + np.flatnonzero(r.is_null()) for c, r in self._rows.items())
        return np.concatenate([np.empty(0, np.intp), *found])

    @cached_property
    def _rows(self) -> dict[str, pl.Series]:
        """Where each of the baseline's SNPs is, on the chromosomes where the lists differ."""
        rows = {}
        for chromosome, span in self._baseline.chromosomes.items():
            ids = self._baseline.snps["SNP"][span]
            if not (own := self._store.scores_of(chromosome, ["SNP"])["SNP"]).equals(ids):
                rows[chromosome] = rows_in(ids, own).set(ids.is_duplicated(), None)
        if lacking := [c for c, found in rows.items() if found.null_count() == len(found)]:
            raise InputError(
                f"{self._store.path} lacks the baseline's SNPs on chromosome {some(lacking, 22)}. "
                "Fetch any missing files, or score it on the baseline's panel."
            )
        return rows


@dataclass
class _Open:
    """A batch that is being filled."""

    key: tuple
    controls: TermScores
    values: NDArray
    names: list[str] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)

    def closed(self) -> Batch:
        values = self.values[: len(self.names)]
        tested = TermScores(self.names, values, np.array(self.sizes), self.controls.absent)
        return Batch(tested, self.controls)


@dataclass(frozen=True)
class _Entry:
    """Terms of one source that are tested in turn."""

    source: TermSource
    terms: dict[int, str]  # with the names to report
    own_controls: list[int] = field(default_factory=list)
    control_specs: tuple[str, ...] = ()


class TestedTerms:
    """What to test. `terms` and `control` are names or patterns among the terms of `specs`.

    `in_baseline` names the terms that every fit has already.
    """

    def __init__(
        self,
        baseline: ScoreSet,
        in_baseline: Sequence[str],
        specs: Sequence[Spec],
        lists: Sequence[Spec],
        terms: Sequence[str],
        control: Sequence[str],
        dtype: DTypeLike,
        all_snps: bool,
    ) -> None:
        self._baseline, self._dtype, self._all_snps = baseline, dtype, all_snps
        self._specs = [spec for spec in specs if not is_ldcts(spec)]
        lists = [*filter(is_ldcts, specs), *lists]
        self._lines = [line for path in lists for line in read_ldcts(str(path))]
        self.failures = Failures()
        self._wanted: set[str] | None = None
        self._control_names: set[str] = set()
        self._controls: list[TermScores] = []
        self._of_lists: dict[str, TermScores] = {}  # the last line's controls
        if terms or control:
            self._choose(terms, control, in_baseline)

    def batches(self, size: int) -> Iterator[Batch]:
        """At most `size` candidates at a time. Each batch's values overwrite the last's."""
        buffer = np.empty((size, self._baseline.manifest.n_scored), self._dtype)
        batch: _Open | None = None
        count = len(self._specs) + len(self._lines)
        for entry in progress.track(self._entries(), "Testing", "score sets", count):
            pending = list(entry.terms)
            try:
                own = entry.source if entry.own_controls else None
                key = own, entry.control_specs, entry.source.absent.tobytes()
                if batch is None or key != batch.key:
                    controls = self._controls_of(entry)
                    if batch and batch.names:
                        yield batch.closed()
                    batch = _Open(key, controls, buffer)
                while pending:
                    if len(batch.names) == size:
                        yield batch.closed()
                        batch = _Open(key, batch.controls, buffer)
                    room = buffer[len(batch.names) :][: len(pending)]
                    read = entry.source.read(pending[: len(room)], room, self._dtype)
                    batch.names += [entry.terms[term] for term in pending[: len(room)]]
                    batch.sizes += read.sizes.tolist()
                    del pending[: len(room)]
            except (InputError, OSError) as error:
                self.failures |= {entry.terms[term]: str(error) for term in pending}
        if batch and batch.names:
            yield batch.closed()

    def _open(self, spec: Spec) -> TermSource:
        return TermSource(spec, self._baseline, self._all_snps)

    def _choose(
        self, terms: Sequence[str], control: Sequence[str], in_baseline: Sequence[str]
    ) -> None:
        names, opened = [name for name, _ in self._lines], []
        for spec in self._specs:
            with self.failures.of(_label(spec)):
                source = self._open(spec)
                opened.append((spec, [source.names[i] for i in source.testable]))
        in_sources = [name for _, own in opened for name in own]
        if self.failures and not (opened or names):
            raise self.failures.error()
        if terms:
            self._wanted = matching(terms, [*in_sources, *names], "--terms")
        self._control_names = matching(control, [*in_sources, *in_baseline], "--control")
        left = self._control_names.difference(in_baseline)
        for spec, own in opened:
            if left.intersection(own):
                source = self._open(spec)
                chosen = [i for i in source.testable if source.names[i] in left]
                self._controls.append(source.read(chosen, None, self._dtype))
                left.difference_update(own)

    def _entries(self) -> Iterator[_Entry]:
        taken: list[str] = []

        def unique(name: str) -> str:
            taken.append(unused(name, taken))
            return taken[-1]

        def is_tested(name: str) -> bool:
            return self._wanted is None or name in self._wanted

        for spec in self._specs:
            entry = None
            with self.failures.of(_label(spec)):
                source = self._open(spec)
                names = {i: source.names[i] for i in source.testable}
                names = {i: name for i, name in names.items() if name not in self._control_names}
                entry = _Entry(source, {i: unique(n) for i, n in names.items() if is_tested(n)})
            if entry and entry.terms:
                yield entry
        for name, (first, *controls) in self._lines:
            entry = None
            if is_tested(name):
                with self.failures.of(name := unique(name)):
                    source = self._open(first)
                    tested, *own = source.testable
                    entry = _Entry(source, {tested: name}, own, tuple(controls))
            if entry:
                yield entry

    def _controls_of(self, entry: _Entry) -> TermScores:
        def read(spec: str) -> TermScores:
            source = self._open(spec)
            return source.read(source.testable, None, self._dtype)

        kept = self._of_lists
        self._of_lists = {spec: kept.get(spec) or read(spec) for spec in entry.control_specs}
        n_rows, source = self._baseline.manifest.n_scored, entry.source
        own = TermScores([], np.empty((0, n_rows), self._dtype), np.empty(0), source.absent)
        if entry.own_controls:
            own = source.read(entry.own_controls, None, self._dtype)
        return TermScores.stack([own, *self._of_lists.values(), *self._controls], n_rows)


def _label(spec: Spec) -> str:
    """A name for a source, from its path.

    >>> [_label(spec) for spec in ("a/Liver.", "GTEx.12.@", "b/T.l2.ldscore.gz", "brain/")]
    ['Liver', 'GTEx.12', 'T', 'brain']
    """
    name = Path(spec.path if isinstance(spec, ScoreStore) else spec).name
    return name.partition(score_files.SCORES)[0].replace("@", "").strip("._") or str(spec)


def _sizes_beside(files: list[Path], suffix: str, names: list[str]) -> NDArray[np.float64]:
    """Each score's M, in the files' order."""
    found = (beside(stem_of(file, score_files.SCORES), suffix) for file in files)
    parts = (score_files.read_m(file, len(names)) for file in found if file)
    return sum(parts, np.zeros(len(names)))


def _check_alike(store: ScoreStore, baseline: ScoreSet) -> None:
    ours, theirs = store.manifest, baseline.manifest
    if not np.isclose(ours.alpha, theirs.alpha):
        option = remedy("--alpha", "an alpha (--pq-exp less 1) of")
        own, other = f"{ours.alpha:g}", f"{theirs.alpha:g}"
    elif (ours.convention == "ldspec") != (theirs.convention == "ldspec"):
        option, own, other = "--convention", ours.convention, theirs.convention
    else:
        return
    raise InputError(
        f"{store.path} was scored with {option} {own} and the baseline with {other}, so their "
        "terms are on different scales. Score both alike."
    )
