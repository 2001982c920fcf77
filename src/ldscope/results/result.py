"""A fit's result, and its folder."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ldscope.drafts import turn
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.outputs import MISSING, UNFINISHED, OutputFolder, whole, write_tsv
from ldscope.notices import Level, Notice
from ldscope.regression.jackknife import Jackknife

FORMAT = "ldscope-result"
FORMAT_VERSION = 2
RECORD, DELETE_VALUES, PAGE = "result.json", "delete_values.parquet", "report.html"
PAGE_MARK = '<meta name="generator" content="ldscope">'  # near the top of every report
TRAIT_VALUES = "trait_delete_values.parquet"  # of `rg`, whose other delete values are its pairs'
_DIGESTS = "digests"
_FOLDER = OutputFolder(RECORD, FORMAT)
_TYPES = {"number": pl.Float64, "integer": pl.Int64}
_GUARDED = r"^'(\s*[=+\-@][\s\S])"  # text that `write_tsv` kept from being a formula

Subject = str | tuple[str, str]  # a trait, or in `rg` a pair of traits


@dataclass(frozen=True)
class FitResult:
    """Named tables, each also an attribute, as docs/formats/results.md describes them."""

    tables: dict[str, pl.DataFrame]
    delete_values: pl.DataFrame
    record: dict[str, Any]  # the contents of result.json
    ldspec_tables: dict[str, pl.DataFrame] = field(default_factory=dict, kw_only=True)
    trait_delete_values: pl.DataFrame | None = field(default=None, kw_only=True)

    @staticmethod
    def read(folder: PathLike) -> "FitResult":
        """A saved result. Its tables have the files' 7 digits, and its delete values are exact."""
        folder = user_path(folder)
        record = _read_record(folder)
        try:
            shapes = record.pop("tables")
            tables = {name: _read_table(folder, name, **shapes[name]) for name in shapes}
            names = [DELETE_VALUES, *{TRAIT_VALUES}.intersection(record["files"])]
            parquet = {name: (folder / name).read_bytes() for name in names}
            values = {name: pl.read_parquet(content) for name, content in parquet.items()}
            written = dict(record.pop(_DIGESTS, {}))  # release 0.1.0 wrote none
            del record["files"]
        except (OSError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"The result in {folder} is incomplete or was edited ({cause}). Copy the whole "
                "folder, or run the fit again."
            ) from None
        found = _digests(tables, parquet)
        if others := [name for name in found if written.get(name, found[name]) != found[name]]:
            raise InputError(
                f"{folder} mixes two runs, or was edited: {RECORD} was not written with the values "
                f"in {some(others)}. Run the fit again. To keep an edit of your own, delete "
                f'"{_DIGESTS}" from {RECORD}.'
            )
        return FitResult(
            tables, values[DELETE_VALUES], record, trait_delete_values=values.get(TRAIT_VALUES)
        )

    def jackknife(self, subject: Subject, *others: Subject) -> Jackknife:
        """What turns `replicates`, or any function of them, into a standard error.

        Name each trait, or pair of traits, that enters the function. Those of a contrast must share
        their blocks.
        """
        found = [self._jackknife_of(each) for each in (subject, *others)]
        for each, jackknife in zip((subject, *others), found, strict=True):
            shares = self._record_of(each).get("blocks") == "shared"
            if others and not (shares and len(jackknife.sizes) == len(found[0].sizes)):
                raise InputError(
                    f"{each} has jackknife blocks of its own, so a contrast with it has no valid "
                    "error. Fit genome-wide statistics together, without `original`."
                )
        return found[0]

    def _jackknife_of(self, subject: Subject) -> Jackknife:
        record = self._record_of(subject)
        weighted, degrees = record.get("jackknife") == "weighted", record.get("degrees_of_freedom")
        if "block_sizes" in record:
            return Jackknife(np.array(record["block_sizes"]), weighted, degrees)
        if not len(rows := self._rows_of(subject)):
            raise InputError(
                f"This result has no jackknife blocks for {subject!r}. Its traits are "
                f"{some(self.record['traits'])}. If it is from an earlier release, fit again."
            )
        return Jackknife(np.ones(rows["block"].n_unique() - 1, np.int64), weighted, degrees)

    def replicates(
        self, trait: Subject, table: str, quantity: str, terms: Sequence[str] | None = None
    ) -> NDArray[np.float64]:
        """A quantity as (1 + blocks, terms): the estimate, then its value without each block.

        `terms` are by default the trait's rows of the table. In the table `rg` they are the traits
        that it is paired with, unless a pair is given for `trait`. A blank is NaN.
        Errors pooled by `meta` are not the jackknife's, so it has replicates in `traits` alone.
        """
        if table == "rg" or not isinstance(trait, str):
            return self._pair_replicates(trait, quantity, terms)
        n_blocks, rows = len(self.jackknife(trait).sizes), self._rows_of(trait)
        rows = rows.filter(table=table, quantity=quantity) if len(rows) else rows
        own = self.tables.get(table, pl.DataFrame())
        own = own.filter(trait=trait) if "trait" in own else pl.DataFrame()
        is_blank = (terms is not None and not len(terms)) or (
            quantity in own and not own[quantity].count()
        )
        if not (len(rows) or is_blank):
            kept = sorted(set(self._rows_of(trait).get_column("table", default=[])))
            raise InputError(
                f"This result keeps no delete values of {quantity} in {table}. Those of {trait} "
                f"are of the estimates in: {some(kept) or 'no table'}."
            )
        if terms is None:
            key = next((name for name in ("term", "window") if name in own), None)
            terms = [str(label) for label in own[key]] if key else ["total"]
        places = {term: i for i, term in enumerate(dict.fromkeys(terms))}
        values = np.full((1 + n_blocks, len(places)), np.nan)
        if len(rows) and len(rows := rows.filter(pl.col("term").is_in(list(places)))):
            columns = rows["term"].replace_strict(places).to_numpy()
            values[rows["block"].to_numpy(), columns] = rows["value"].to_numpy()
        return values[:, [places[term] for term in terms]]

    def _pair_replicates(
        self, subject: Subject, quantity: str, partners: Sequence[str] | None
    ) -> NDArray[np.float64]:
        fitted = [(p["trait1"], p["trait2"]) for p in self.record.get("pairs", ())]
        pairs = [pair for pair in fitted if subject in pair]
        if not isinstance(subject, str):
            pairs = [subject]
        elif partners is not None:
            pairs = [(subject, partner) for partner in partners]
        if not pairs or quantity not in self.delete_values.columns[3:]:
            raise InputError(f"This result has no delete values of {quantity} for {subject!r}.")
        self.jackknife(*pairs)  # refuses columns that do not share their blocks
        return np.column_stack([self._rows_of(pair)[quantity].to_numpy() for pair in pairs])

    def _record_of(self, subject: Subject) -> dict[str, Any]:
        if isinstance(subject, str):
            return self.record["traits"].get(subject, {})
        pairs = self.record.get("pairs", ())
        return next((p for p in pairs if {p["trait1"], p["trait2"]} == set(subject)), {})

    def _rows_of(self, subject: Subject) -> pl.DataFrame:
        """The delete values of a trait or a pair, of which there may be none."""
        if not isinstance(subject, str):
            if not (pair := self._record_of(subject)):
                return pl.DataFrame()
            return self.delete_values.filter(trait1=pair["trait1"], trait2=pair["trait2"])
        values = (
            self.delete_values if self.trait_delete_values is None else self.trait_delete_values
        )
        return values.filter(trait=subject) if "trait" in values else pl.DataFrame()

    def by_trait(self) -> dict[str, "FitResult"]:
        """Each trait's own rows, as a result. Every table must have a `trait` column."""

        def split(table: pl.DataFrame) -> dict[tuple, pl.DataFrame]:
            return defaultdict(table.clear, table.partition_by("trait", as_dict=True))

        tables = {name: split(table) for name, table in self.tables.items()}
        values = split(self.delete_values)
        return {
            trait: FitResult({n: tables[n][trait,] for n in tables}, values[trait,], self.record)
            for trait in self.summary["trait"]
        }

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name in (tables := vars(self).get("tables", {})):
            return tables[name]
        raise AttributeError(f"This result has no table {name!r}. It has: {some(tables, 20)}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @property
    def failures(self) -> dict[str, str]:
        """Why each trait that is missing from the tables could not be fitted."""
        return dict(self.record["failures"])

    @property
    def notices(self) -> list[tuple[str | None, Notice]]:
        """All that was said, with the trait or pair of which it was said, or None for the model."""
        pairs = [(f"{p['trait1']} with {p['trait2']}", p) for p in self.record.get("pairs", ())]
        subjects = [(None, self.record), *self.record["traits"].items(), *pairs]
        return [(name, said) for name, record in subjects for said in notices_in(record)]

    @property
    def notes(self) -> list[str]:
        """The `notices`, as sentences."""
        return [str(said) if name is None else f"{name}: {said}" for name, said in self.notices]

    def write(self, out: PathLike, page: str | None = None) -> None:
        """Write the result's folder, with its report if that `page` is given.

        An earlier result of the same analysis goes, with its report, and all other files stay.
        """
        check = partial(_refuse_other_analysis, user_path(out), self.record["analysis"])
        with _FOLDER.replacing(user_path(out), check) as folder:
            self._write_files(folder, page)

    def _write_files(self, folder: Path, page: str | None) -> None:
        tables = {f"{name}.tsv": table for name, table in self.tables.items()}
        for name, table in tables.items():
            write_tsv(table, folder / name)
        frames = {DELETE_VALUES: self.delete_values, TRAIT_VALUES: self.trait_delete_values}
        values = {name: frame for name, frame in frames.items() if frame is not None}
        for name, frame in values.items():
            with (folder / name).open("wb") as file:
                frame.write_parquet(file)
        for name, table in self.ldspec_tables.items():
            with (folder / f"{name}.tsv").open("wb") as file:
                table.write_csv(file, separator="\t")
        names = [*tables, *(f"{name}.tsv" for name in self.ldspec_tables), *values, RECORD]
        if page is not None:
            (folder / PAGE).write_text(page, encoding="utf-8")
            names.append(PAGE)
        shapes: dict[str, Any] = {
            name: {"rows": len(table), "columns": {c.name: _kind(c) for c in table}}
            for name, table in self.tables.items()
        }
        as_read = {name: _read_table(folder, name, **shapes[name]) for name in shapes}
        digests = _digests(as_read, {name: (folder / name).read_bytes() for name in values})
        layout = {"tables": shapes, "files": names, _DIGESTS: digests}
        record = json.dumps(self.record | layout, indent=2, allow_nan=False)
        (folder / RECORD).write_text(record + "\n")


def _digests(tables: dict[str, pl.DataFrame], parquet: dict[str, bytes]) -> dict[str, str]:
    """A table's digest is of its values, so that a spreadsheet may sort it and save it again."""
    digests = {name: xxhash.xxh3_64_hexdigest(content) for name, content in parquet.items()}
    for name, table in tables.items():
        digest = xxhash.xxh3_64()
        for column in table:
            values = column.alias("").drop_nulls().sort()  # a name could be read as a pattern
            if column.dtype == pl.String:
                digest.update("\t".join(values.to_list()).encode())
            else:  # adding 0 takes the sign off a zero
                digest.update((values.to_numpy() + 0.0).astype("<f8").tobytes())
        digests[f"{name}.tsv"] = digest.hexdigest()
    return digests


def as_json(value: Any) -> Any:
    """A record's values as JSON holds them: NaN is None, and infinity is text."""
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    return value.item() if isinstance(value, np.generic) else value


def notices_in(record: Mapping[str, Any]) -> list[Notice]:
    """Those of the model, a trait or a pair. Format 1 held sentences, and some of them twice."""
    if "notices" in record:
        return [Notice(**said) for said in record["notices"]]
    codes = {d["message"]: d["code"] for d in record.get("diagnoses", ())}
    codes = dict.fromkeys(record.get("warnings", ()), "warning") | codes
    usual: Level = "warning" if "format" in record else "info"
    levels = dict.fromkeys(record.get("notes", ()), usual)
    levels |= dict.fromkeys(codes, "warning")
    if reason := record.get("fallback"):  # which had no code unless it was a warning
        codes[f"The estimator is chi2, not products: {reason}."] = "no_products"
    return [
        Notice(codes.get(text, "note"), level, {"text": text}) for text, level in levels.items()
    ]


def _kind(column: pl.Series) -> str:
    if column.dtype == pl.Boolean:
        return "boolean"
    return (
        "number" if column.dtype.is_float() else "integer" if column.dtype.is_integer() else "text"
    )


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(
            f"{folder} has no {RECORD} from ldscope. Give the folder that a fit's --out named."
        )
    if record.get(UNFINISHED):
        raise InputError(
            f"The result in {folder} is being saved, or its saving was cut short. Wait for the "
            "fit, or run it again."
        )
    if (version := record.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has result format {version}, and this ldscope reads up to "
            f"{FORMAT_VERSION}. Upgrade ldscope."
        )
    return record


def _read_table(folder: Path, name: str, rows: int, columns: dict[str, str]) -> pl.DataFrame:
    """The record gives each column's kind, so that a trait called 001 or NA stays text."""
    content = (folder / Path(f"{name}.tsv").name).read_bytes().lstrip(b"\r\n")
    # The header is read as a row, since Polars would leave the doubled quotes in its names.
    text = pl.read_csv(content, separator="\t", infer_schema=False, has_header=False)
    text = text.filter(~pl.all_horizontal(pl.all().is_null()))  # blank rows
    cells = {re.sub(_GUARDED, r"\1", str(column.first())): column[1:] for column in text}
    if len(text) != 1 + rows or not cells.keys() >= columns.keys():
        raise InputError(
            f"{folder / name}.tsv no longer has the {rows:,} rows and the tab-separated columns "
            "that were written. Restore it, or run the fit again."
        )
    return pl.DataFrame({key: _typed(cells[key], kind) for key, kind in columns.items()})


def _typed(cells: pl.Series, kind: str) -> pl.Series:
    if kind == "text":
        return cells.str.replace(_GUARDED, "${1}")
    cells = cells.replace(MISSING, None)
    return cells.str.to_lowercase() == "true" if kind == "boolean" else cells.cast(_TYPES[kind])


def check_place(out: Path, analysis: str, tables: Iterable[str], page: bool) -> None:
    """Refuse, before the work, a folder that `FitResult.write` would refuse."""
    _refuse_other_analysis(out, analysis)
    _FOLDER.earlier_files(
        out, [DELETE_VALUES, *(f"{t}.tsv" for t in tables), *([PAGE] if page else [])]
    )


def _refuse_other_analysis(out: Path, analysis: str) -> None:
    try:
        earlier = _read_record(out).get("analysis")
    except InputError:  # no result of ours, and other files are never replaced
        return
    if earlier != analysis:
        raise InputError(
            f"{out} holds a result of `{earlier}`, which would be lost. Give --out a folder of "
            "its own, or delete that result."
        )


def add_page(folder: Path, page: str, shown: dict[str, Any]) -> None:
    """Put a report beside the saved result whose record is `shown`, and list it with its files."""
    with turn(folder):
        record = _read_record(folder)
        if any(record.get(key) != value for key, value in json.loads(json.dumps(shown)).items()):
            raise InputError(f"Another run has replaced the result in {folder}. Try again.")
        record["files"] = list(dict.fromkeys([*record["files"], PAGE]))
        with whole(folder / PAGE) as draft, whole(folder / RECORD) as listing:
            draft.write_text(page, encoding="utf-8")
            listing.write_text(json.dumps(record, indent=2) + "\n")
