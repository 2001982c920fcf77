"""A GWAS as a stream of usable rows: one trait's additive tests that did not fail."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Mask
from ldscope.errors import InputError, remedy, some
from ldscope.formats.layout import GROUPED, MISSING, name_key
from ldscope.formats.text import Column, DType
from ldscope.notices import Notice, notice
from ldscope.sumstats.alleles import as_bases
from ldscope.sumstats.columns import UNSIGNED_READING, Plan, plan_reading
from ldscope.sumstats.dialects import (
    ADDITIVE_TESTS,
    FAILED_MARKS,
    JOINT_TESTS,
    OTHER_TESTS,
    SOUND_MARKS,
)
from ldscope.sumstats.plausibility import SignDoubt, ZSample
from ldscope.sumstats.sizes import SIZE_FIELDS, CaseTally, SizeOptions
from ldscope.sumstats.sources import FRAME, Part, Source, parts
from ldscope.sumstats.zscores import ZReader

SCHEMA: Mapping[str, DType] = {
    **dict.fromkeys(("SNP", "A1", "A2"), pl.String),
    **{"Z": pl.Float64, "N": pl.Float64, "CHR": pl.String, "BP": pl.Int64, "FREQ": pl.Float64},
}
_IDENTITY = ("SNP", "ALIAS", "CHR", "A1", "A2", "REF", "ALT", "VARIANT")
_TEXT = {*_IDENTITY, "TEST", "PHENOTYPE", "FLAG", "SIGN"}
_NO_ID = [spelling for word in MISSING for spelling in (word, word.lower(), word.title())] + ["NaN"]
_LONGEST_NO_ID = max(map(len, _NO_ID))
_ZERO_P = "P is 0, with no other route to Z"
# As in 1:123_A/G_Intron:GENE, 1_123_A_G or ["A","G"].
_ALLELES_IN_VARIANT = r"""(?:^\[|\d[:_])['"]*(?<A2>[A-Za-z]+)['" ]*[:/,_]['" ]*(?<A1>[A-Za-z]+)"""


@dataclass
class Selection:
    """Picks rows by a file's `PHENOTYPE` and `TEST` columns, a batch at a time."""

    source: object
    trait: str | None = None
    """The phenotype that the user chose."""
    _test: str | None = field(default=None, init=False)
    _tests: set[str] = field(default_factory=set, init=False)
    _phenotypes: set[str] = field(default_factory=set, init=False)

    def masks(self, batch: pl.DataFrame) -> dict[str, Mask]:
        """The rows to keep, under the reason for leaving out the others."""
        masks = {}
        if "PHENOTYPE" in batch:
            self._phenotypes.update(batch["PHENOTYPE"].drop_nulls().unique())
            if self.trait:
                masks["another phenotype"] = batch["PHENOTYPE"].eq_missing(self.trait).to_numpy()
            elif len(self._phenotypes) > 1:
                raise self._which_phenotype()
        if "TEST" in batch:
            masks["not the additive test"] = self._additive(batch["TEST"])
        return masks

    def finish(self) -> None:
        """Refuse a file that lacks the chosen phenotype, or has non-additive tests alone."""
        if self.trait and self._phenotypes and self.trait not in self._phenotypes:
            raise self._which_phenotype()
        if self._test is None and (others := _matching(self._tests, OTHER_TESTS)):
            raise InputError(
                f"{self.source} has no additive test, only {some(others)}, and LD scores predict "
                "the additive one alone. Give the results of the additive model."
            )

    def _additive(self, tests: pl.Series) -> Mask:
        """PLINK also writes rows for covariates and other models, and REGENIE for interactions."""
        self._tests.update(tests.drop_nulls().unique())
        if joint := _matching(self._tests, JOINT_TESTS):
            raise InputError(
                f"{self.source} has {joint[0]} in the same model as ADD, so ADD is not the SNP's "
                "marginal effect. Give the results of the plain additive model."
            )
        found = (name for kind in ADDITIVE_TESTS for name in _matching(self._tests, kind))
        self._test = self._test or next(found, None)
        if self._test:
            return tests.eq_missing(self._test).to_numpy()
        return ~tests.is_in(_matching(self._tests, OTHER_TESTS)).fill_null(False).to_numpy()

    def _which_phenotype(self) -> InputError:
        return InputError(
            f"{self.source} holds the phenotypes {some(sorted(self._phenotypes))}. "
            + remedy("Choose one with --column TRAIT=NAME.", "Give one file for each.")
        )


def passed(marks: pl.Series, column: str) -> Mask:
    """Which rows a column such as PLINK 2's ERRCODE does not mark as failed or unreliable."""
    sound, seen = SOUND_MARKS.get(name_key(column)), marks.drop_nulls().unique()
    failed = [m for m in seen if (m.upper() not in sound if sound else m.upper() in FAILED_MARKS)]
    return ~marks.is_in(failed).fill_null(False).to_numpy()


def _matching(tests: set[str], pattern: str) -> list[str]:
    return sorted(test for test in tests if re.fullmatch(pattern, test, re.IGNORECASE))


@dataclass(frozen=True)
class Filters:
    """The least that a row must have, where the file gives it.

    The defaults are those of the LDSPEC paper, whose model needs rare SNPs.
    """

    info_min: float = 0.6
    maf_min: float = 0.001
    n_min: float = 0

    def __post_init__(self) -> None:
        if not (0 <= self.info_min <= 1 and 0 <= self.maf_min < 0.5 and self.n_min >= 0):
            raise InputError(
                "--info-min must lie in 0 to 1, --maf-min in 0 to 0.5, and --n-min at or above 0."
            )


@dataclass
class Reader:
    """Yields batches in `SCHEMA`. Its counts and notices are whole once all have been taken.

    Only then are the z-scores judged, so a caller must take every batch before it uses any.
    """

    source: Source
    sizes: SizeOptions = field(default_factory=SizeOptions)
    columns: Mapping[str, str] = field(default_factory=dict)
    filters: Filters = Filters()
    need_signs: bool = False
    """Whether to refuse a file whose signs are lacking or in doubt."""
    on_blank: Callable[[pl.Series], None] | None = None
    """Is given the IDs of rows that lack a Z or an N, as munging leaves them."""
    for_panel: bool = False
    """Whether the rows will be matched, so that only those of the panel's SNPs can bias a fit."""

    n_read: int = field(default=0, init=False)
    losses: Counter[str] = field(default_factory=Counter, init=False)
    notices: list[Notice] = field(default_factory=list, init=False)
    signed: bool = field(default=True, init=False)
    """Whether the header names an effect allele and a signed effect."""
    sign_doubt: SignDoubt | None = field(default=None, init=False)
    """What the values say against those signs."""
    one_signed: bool = field(default=False, init=False)
    effective_n: bool = field(default=False, init=False)
    cases: CaseTally = field(default_factory=CaseTally, init=False)
    _bare_z: bool = field(default=True, init=False)
    _signless_squares: float = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.columns = {name.upper(): column for name, column in self.columns.items()}

    @property
    def label(self) -> str:
        return FRAME if isinstance(self.source, pl.DataFrame) else str(self.source)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        selection, sample = Selection(self.label, self.columns.get("TRAIT")), ZSample(self.label)
        for part in parts(self.source, self.columns.get("TRAIT")):
            for rows in self._read(part, selection):
                sample.add(rows)
                yield rows
        selection.finish()
        if self.n_read == self.losses.total():
            raise InputError(
                f"{self.label} has no usable rows "
                f"({describe_losses(self.losses) or 'it has a header only'}). Each needs an ID or "
                "a position, a Z or the means to one, and a sample size"
                + remedy(", which --n can give.", ".")
            )
        sample.check(self.losses[_ZERO_P], self._bare_z, self.for_panel)
        self.effective_n |= self.cases.n_is_effective
        if self.signed:
            self.one_signed = sample.one_signed
            self.sign_doubt = self.sign_doubt or sample.sign_doubt(self._signless_squares)
        if self.sign_doubt and self.need_signs:
            error = self.sign_doubt.error(self.label)
            raise InputError(f"{error} {UNSIGNED_READING}")
        if self.one_signed and not self.sign_doubt:
            self.notices.append(notice("one_signed"))

    def _read(self, part: Part, selection: Selection) -> Iterator[pl.DataFrame]:
        plan = plan_reading(
            part.header,
            part.label,
            size_options=self.sizes,
            given=self.columns,
            need_signs=self.need_signs,
            counts=part.counts,
        )
        self.signed &= plan.signed
        scores = ZReader(
            dict(plan.written),
            part.label,
            lambda cells: part.typed(cells, pl.Float64, plan.written[cells.name]),
            plan.dialect.unturned_z,
        )
        for batch in self._typed_batches(part, plan):
            self.n_read += batch.height
            yield self._usable(self._passing(batch, selection.masks(batch)), plan, scores, part)
        self._bare_z &= [route.fields for route in scores.routes] == [("Z",)]
        self.effective_n |= plan.sizes.effective
        self.sign_doubt = self.sign_doubt or (scores.sign_doubt if plan.signed else None)
        said = [*plan.notices, *plan.sizes.notices(), *scores.notices(), *part.notices]
        self.notices += [new for new in said if new not in self.notices]

    def _typed_batches(self, part: Part, plan: Plan) -> Iterator[pl.DataFrame]:
        columns = {name: _column(name, index) for name, index in plan.fields.items()}
        doubtful = [name for name in SIZE_FIELDS if part.mixed_marks and name in columns]
        packed = {
            name: pl.col(name).cast(pl.String).str.extract(f"(?:^|;){key}=([^;]*)")
            for name, key in plan.dialect.packed.items()
            if name in columns and name not in self.columns
        }
        as_text = {name: Column(plan.fields[name]) for name in (*doubtful, *packed)}
        for raw in part.batches(columns | as_text):
            for name in doubtful:
                _refuse_unclear_sizes(raw[name], part.label, plan.written[name])
            batch = pl.DataFrame(
                cells
                if cells.name in ("P", "INFO") and cells.dtype.is_numeric()
                else part.typed(cells, columns[cells.name].dtype, plan.written[cells.name])
                for cells in (raw.with_columns(**packed) if packed else raw)
            )
            if "FREQ" in batch:  # GWAMA's mark for a missing frequency
                batch = batch.with_columns(pl.col("FREQ").replace(-9, None))
            if blank := [name for name in plan.dialect.zero_if_blank if name in batch]:
                batch = batch.with_columns(pl.col(blank).fill_null(0))
            yield batch

    def _usable(self, batch: pl.DataFrame, plan: Plan, scores: ZReader, part: Part) -> pl.DataFrame:
        found, n, limits = scores.read(batch), plan.sizes.of(batch), self.filters
        z = np.where(found.signless, 0, found.z) if self.need_signs and plan.signed else found.z
        made = {"Z": pl.Series(z), "N": pl.Series(n), **_identity(batch)}
        rows = pl.DataFrame(made | {c.name: c for c in batch if c.name in ("CHR", "BP", "FREQ")})
        rows = rows.with_columns(
            pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in rows
        ).select(list(SCHEMA))
        tests = {
            "no usable Z": np.isfinite(z) | found.zero_p,
            "the test failed": ~found.failed,
            "no usable sample size": np.isfinite(n) & (n > 0),
        }
        if rows["SNP"].has_nulls():
            placed = rows["CHR"].is_not_null() & rows["BP"].is_not_null()
            tests["no SNP ID or position"] = (rows["SNP"].is_not_null() | placed).to_numpy()
        if column := plan.written.get("FLAG"):
            tests[f"marked as unreliable in {column}"] = passed(batch["FLAG"], column)
        if "INFO" in batch:
            tests[f"INFO below {limits.info_min:g}"] = ~(_info(batch, part) < limits.info_min)
        if name := next((name for name in ("FREQ", "MAF") if name in batch), None):
            maf = _minor(batch[name].to_numpy(), part.label, name, plan.written[name])
            tests["allele frequency outside 0 to 1"] = ~(maf < 0)
            tests[f"MAF below {limits.maf_min:g}"] = ~(maf < limits.maf_min - 1e-12)
        self.cases.add(plan.sizes, batch, n)
        if self.on_blank and (blank := ~np.isfinite(z + n)).any():
            self.on_blank(rows["SNP"].filter(blank))
        tests[f"N below {limits.n_min:g}"] = n >= limits.n_min
        tests[_ZERO_P] = ~found.zero_p  # last, so as to count only rows that would have been used
        if found.signless.any():
            signless = found.z[np.logical_and.reduce([found.signless, *tests.values()])]
            self._signless_squares += float(signless @ signless)
        return as_bases(self._passing(rows, tests))

    def _passing(self, rows: pl.DataFrame, tests: Mapping[str, NDArray[np.bool_]]) -> pl.DataFrame:
        """The rows that pass all tests. Each of the others counts under the first that it fails."""
        kept = np.ones(rows.height, bool)
        for reason, passes in tests.items():
            if lost := int(np.count_nonzero(kept & ~passes)):
                self.losses[reason] += lost
                kept &= passes
        return rows if kept.all() else rows.filter(pl.Series(kept))


def describe_losses(losses: Mapping[str, int]) -> str:
    """Counts by reason, for a message."""
    return "; ".join(f"{reason}: {count:,}" for reason, count in losses.items())


def _column(name: str, index: int) -> Column:
    """P stays text until needed, as it may be too small for a float; INFO may be a list."""
    if name in _TEXT or name in ("P", "INFO"):
        return Column(index)
    return Column(index, pl.Int64 if name == "BP" else pl.Float64)


def _refuse_unclear_sizes(cells: pl.Series, source: str, column: str) -> None:
    unclear = cells.filter(cells.str.contains("^" + GROUPED.replace("MARK", "[.,]") + "$"))
    if len(unclear):
        raise InputError(
            f"{source} mixes decimal commas and points, so {unclear[0]!r} for {column} is "
            "ambiguous: its mark may set off decimals or thousands. Save the file with decimal "
            "points and no thousands marks" + remedy(", or give the sample size with --n.", ".")
        )


def _identity(batch: pl.DataFrame) -> dict[str, pl.Series]:
    """Those of `SNP A1 A2` that the batch can give."""
    found = {name: batch[name] for name in ("A1", "A2") if name in batch}
    if "SNP" in batch:
        ids = _without_blanks(batch["SNP"])
        if "ALIAS" in batch and ids.has_nulls():
            ids = ids.fill_null(_without_blanks(batch["ALIAS"]))
        found["SNP"] = ids
    if "VARIANT" in batch:
        found["A2"], found["A1"] = _alleles_in(batch["VARIANT"])
    elif "REF" in batch and "A1" in batch:
        is_ref = batch["A1"].str.to_uppercase() == batch["REF"].str.to_uppercase()
        found["A2"] = batch["ALT"].zip_with(is_ref.fill_null(False), batch["REF"])
    elif "REF" in batch:
        found = found | {"A1": batch["ALT"], "A2": batch["REF"]}
    return found


def _alleles_in(variants: pl.Series) -> list[pl.Series]:
    """The other allele and the effect allele. Splitting 1:123:A:G is faster than any pattern."""
    if variants.head(1).str.contains(r"^[^:]+:\d+:[^:/]+:[^:]+$").all():
        return variants.str.split_exact(":", 3).struct.unnest().get_columns()[2:]
    return variants.str.extract_groups(_ALLELES_IN_VARIANT).struct.unnest().get_columns()


def _without_blanks(ids: pl.Series) -> pl.Series:
    if ids.str.starts_with("rs").all():
        return ids
    short = (ids.str.len_bytes() <= _LONGEST_NO_ID).arg_true()
    blank = short.filter(ids.gather(short).is_in(_NO_ID))
    return ids.clone().scatter(blank, None) if len(blank) else ids


def _info(batch: pl.DataFrame, part: Part) -> NDArray[np.float64]:
    """Imputation quality. Text such as a VCF's INFO field is none, and filters nothing."""
    cells = batch["INFO"]
    if cells.dtype == pl.String and part.decimal_mark != ".":
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _minor(freq: NDArray[np.float64], source: str, name: str, column: str) -> NDArray[np.float64]:
    if np.count_nonzero(freq > 1) > max(1, len(freq) / 4):
        raise InputError(
            f"{source} has a mislabelled column: {column} goes up to {np.nanmax(freq):g}, so it "
            "does not hold allele frequencies. "
            + remedy(f"Leave it out with --column {name}=", "Remove or rename it.")
        )
    return np.minimum(freq, 1 - freq)
