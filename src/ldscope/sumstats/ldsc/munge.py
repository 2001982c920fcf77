"""What `munge_sumstats.py` computes: ldsc's filters, in its order, and Z from P."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.text import Column, open_table
from ldscope.sumstats.alleles import AlleleFit, as_bases, fit_alleles
from ldscope.sumstats.ldsc.columns import ALIASES, SIGNED, Naming, Producer, daner_counts, locate
from ldscope.sumstats.ldsc.rows import (
    USABLE,
    MungeRows,
    checked_median,
    refuse_both_signs,
    signs_of,
    warn_of_one_sign,
)
from ldscope.sumstats.munged import UNAMBIGUOUS
from ldscope.sumstats.plausibility import ZSample
from ldscope.thresholds import NULL_MEDIAN

logger = logging.getLogger(__name__)

_NO_TEXT = [".", "NA"]
_COUNTS = ("N_CAS", "N_CON")
_LEAST_LISTED = 0.005  # of the shorter of the file and the list; sequencing one chromosome gives 1%
_FEWEST_TO_JUDGE = 20
_SIGNIFICANT_CHI2 = 29  # ldsc's stand-in for P < 5e-8


@dataclass(frozen=True)
class Limits:
    info_min: float = 0.9
    maf_min: float = 0.01
    n_min: float | None = None  # by default, the 90th percentile over 1.5
    nstudy_min: float | None = None  # by default, the largest


@dataclass
class Munging:
    """The table to write, and an account of the steps."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    columns: dict[str, str] = field(default_factory=dict)  # each field's name in the file
    n_read: int = 0
    n_zero_p: int = 0
    first_ids: list[str] = field(default_factory=list)
    n: float | None = None  # of every SNP, where no column gives it
    removed: Counter[str] = field(default_factory=Counter)  # by step, in order
    least: dict[str, float] = field(default_factory=dict)  # the limit used for N or NSTUDY
    median: tuple[str, float] | None = None  # of the signed statistic

    def signal(self) -> tuple[float, float, float, int]:
        """The mean chi-square, lambda GC, the largest chi-square and the significant SNPs."""
        chi2 = self.table["Z"].drop_nulls().to_numpy() ** 2
        significant = int(np.count_nonzero(chi2 > _SIGNIFICANT_CHI2))
        return chi2.mean(), np.median(chi2) / NULL_MEDIAN, chi2.max(), significant

    def keep(self, rows: pl.DataFrame, step: str, passes: pl.Expr) -> pl.DataFrame:
        kept = rows.filter(passes)
        self.removed[step] += len(rows) - len(kept)
        return kept

    def require_rows(self, rows: pl.DataFrame, source: str) -> None:
        if rows.is_empty():
            steps = "; ".join(f"{step}: {count:,}" for step, count in (+self.removed).items())
            raise InputError(
                f"No SNPs of {source} remain ({steps or 'it has a header only'}). "
                "Check the columns and the filters. Alleles must be single bases, and not A/T or "
                "C/G, unless --no-alleles is given."
            )


def munge_as_ldsc(
    sumstats: str,
    naming: Naming,
    limits: Limits,
    *,
    n: float | None = None,
    counted: float | None = None,
    merge_alleles: str | None = None,
    keep_maf: bool = False,
) -> Munging:
    """`n` is the value of --N, and `counted` the sum of --N-cas and --N-con."""
    table = open_table(sumstats, [*ALIASES, *naming.given.values()])
    producer = Producer(table.names, naming, sumstats)
    fields = producer.corrected(locate(table.names, naming, sumstats))
    if fields.keys() >= {*_COUNTS} and (n or "N" in naming.given):
        unused = _COUNTS if "N" in naming.given else (*_COUNTS, "N")
        fields = {name: index for name, index in fields.items() if name not in unused}
    if naming.daner and not n:
        if not (counts := daner_counts(table.names)):
            raise table.error("lacks FRQ_A_<n> or FRQ_U_<n>, which --daner needs. Give --N.")
        counted = sum(counts)
    n = n or counted
    has_sizes = "N" in fields or fields.keys() >= {*_COUNTS}
    if not has_sizes and not n:
        raise table.error(
            "has no sample sizes for its statistics. Give --N, --N-cas with --N-con, or --N-col. "
            f"{producer.dialect.advice}".rstrip()
        )
    if has_sizes and n:
        logger.warning("N is taken from the file's columns, not %g. --ignore leaves them out.", n)
    wanted = _read_allele_list(merge_alleles) if merge_alleles else None

    columns = {name: table.names[index] for name, index in fields.items()}
    done = Munging(columns=columns, n=None if has_sizes else n)
    batches = [
        _filtered(batch, done, limits, wanted, naming)
        for batch in MungeRows(table, fields, naming, producer)
    ]
    rows = pl.concat(batches, how="vertical_relaxed")
    if wanted is not None:
        _require_overlap(done, wanted["SNP"], sumstats)
    done.require_rows(rows, sumstats)
    _check_z_scores(rows, done, sumstats)
    rows = _sized(done.keep(rows, "duplicates", pl.col("SNP").is_first_distinct()), done, limits, n)
    done.require_rows(rows, sumstats)
    rows = _signed(rows, done, naming, sumstats)
    written = [name for name in rows.columns if name in ("SNP", "A1", "A2", "Z", "N")]
    rows = rows.select([*written, "FRQ"] if keep_maf and "FRQ" in rows else written)
    done.table = rows if wanted is None else _merged(rows, wanted, done, sumstats)
    return done


def _filtered(
    batch: pl.DataFrame,
    done: Munging,
    limits: Limits,
    wanted: pl.DataFrame | None,
    naming: Naming,
) -> pl.DataFrame:
    """The steps that judge each row alone."""
    done.n_read += len(batch)
    done.first_ids = done.first_ids or batch["SNP"].head(3).to_list()
    info = [name for name in batch.columns if name.startswith("INFO")]
    alleles = [name for name in ("A1", "A2") if name in batch]
    optional = [*info, *(SIGNED if naming.a1_increases else ())]
    present = [pl.col(name).is_not_null() for name in batch.columns if name not in optional]
    present += [~pl.col(name).is_in(_NO_TEXT) for name in ("SNP", *alleles)]
    rows = done.keep(batch, "missing", pl.all_horizontal(present))
    if wanted is not None:
        rows = done.keep(rows, "unlisted", pl.col("SNP").is_in(wanted["SNP"].implode()))
    if info:
        rows = done.keep(rows, "INFO", pl.mean_horizontal(info) >= limits.info_min).drop(info)
    if "FRQ" in rows:
        maf = pl.min_horizontal("FRQ", 1 - pl.col("FRQ"))
        rows = done.keep(rows, "MAF", (maf >= 0) & (maf > limits.maf_min))
    rows = done.keep(rows, "unusable", pl.col(USABLE)).drop(USABLE)
    done.n_zero_p += int(rows["P"].is_infinite().sum())
    rows = done.keep(rows, "P", pl.col("P").is_finite())
    if not naming.no_alleles:
        rows = rows.with_columns(pl.col(alleles).str.to_uppercase())
        rows = done.keep(rows, "alleles", (pl.col("A1") + pl.col("A2")).is_in(UNAMBIGUOUS))
    return rows


def _check_z_scores(rows: pl.DataFrame, done: Munging, source: str) -> None:
    sample = ZSample(source)
    sample.add(rows.select(pl.col("^(SNP|A1|A2)$"), Z="P"))
    sample.check(done.n_zero_p)
    if done.n_zero_p:
        logger.warning("%d SNPs with P = 0 are lost, as the file gives no other Z.", done.n_zero_p)


def _sized(rows: pl.DataFrame, done: Munging, limits: Limits, n: float | None) -> pl.DataFrame:
    if "N_CAS" in rows and "N_CON" in rows:
        total = pl.col("N_CAS") + pl.col("N_CON")
        share = pl.col("N_CAS") / total
        rows = rows.with_columns(N=(total * share / share.filter(total == total.max()).mean()))
        rows = rows.with_columns(pl.col("N").fill_nan(None))
    for name, given, usual in (
        ("N", limits.n_min, pl.col("N").quantile(0.9, "linear") / 1.5),
        ("NSTUDY", limits.nstudy_min, pl.col("NSTUDY").max()),
    ):
        if name in rows:
            done.least[name] = (rows.select(usual).item() or 0) if given is None else given
            rows = done.keep(rows, name, pl.col(name) >= done.least[name])
            break
    return rows if "N" in rows else rows.with_columns(N=pl.lit(n, pl.Float64))


def _signed(rows: pl.DataFrame, done: Munging, naming: Naming, source: str) -> pl.DataFrame:
    """With Z in the place of P."""
    if name := next((name for name in SIGNED if name in rows), None):
        null = naming.null_of(name)
        values, column = rows[name].to_numpy(), done.columns[name]
        if not naming.a1_increases:
            sizes = rows["P"].to_numpy()
            done.median = name, checked_median(values, null, sizes, column, source)
            signs = signs_of(values - null, sizes, column, source, needed=not naming.no_alleles)
            rows = rows.with_columns(P=sizes * signs)
        elif not naming.no_alleles:
            refuse_both_signs(values, null, column, source)
        rows = rows.drop(name)
    rows = rows.rename({"P": "Z"})
    if not naming.no_alleles:
        warn_of_one_sign(rows, source)
    return rows


def _require_overlap(done: Munging, listed: pl.Series, source: str) -> None:
    complete = done.n_read - done.removed["missing"]
    if (found := complete - done.removed["unlisted"]) < _LEAST_LISTED * min(complete, len(listed)):
        raise InputError(
            f"{f'Only {found:,}' if found else 'None'} of the IDs of {source} are in "
            f"--merge-alleles: it has IDs such as {some(done.first_ids)}, and the list has "
            f"{some(listed.head(3))}. Name a column of the list's kind of ID with --snp, or match "
            "by position with `ldscope munge --panel`."
        )


def _read_allele_list(path: str) -> pl.DataFrame:
    table = open_table(path, ("SNP", "A1", "A2"))
    rows = table.read({name: Column(table.require(name)) for name in ("SNP", "A1", "A2")})
    return as_bases(rows).with_columns(pl.col("A1", "A2").str.to_uppercase())


def _merged(rows: pl.DataFrame, wanted: pl.DataFrame, done: Munging, source: str) -> pl.DataFrame:
    """The list's SNPs in its order, blank where absent or of other alleles. None is reoriented."""
    listed = wanted.rename({"A1": "one", "A2": "two"}).with_row_index("row")
    found = listed.join(rows, "SNP", maintain_order="left")
    fits = fit_alleles(found.select(effect="A1", other="A2", A1="one", A2="two"))
    agree = pl.lit(pl.Series(fits <= AlleleFit.A2)) & (pl.col("one") + pl.col("two")).is_in(
        UNAMBIGUOUS
    )
    found = done.keep(found, "mismatched", agree).drop("SNP", "one", "two")
    if (lost := done.removed["mismatched"]) > max(len(found), _FEWEST_TO_JUDGE):
        raise InputError(
            f"The alleles of {source} differ from those of --merge-alleles at {lost:,} of "
            f"{lost + len(found):,} SNPs. Check the list, and name the columns with --a1 and --a2."
        )
    done.require_rows(found, source)
    merged = listed.select("row", "SNP").join(found, "row", "left", maintain_order="left")
    return merged.drop("row").cast({"N": pl.Float64} if len(found) < len(listed) else {})
