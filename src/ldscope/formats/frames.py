"""Other libraries' tables and lists as Polars frames. None of those libraries is imported."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Protocol

import numpy as np
import polars as pl
import xxhash

from ldscope.errors import InputError, some
from ldscope.formats.layout import name_key
from ldscope.formats.row_labels import is_label_name


class Frame(Protocol):
    """A pandas or Polars data frame, a Polars lazy frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


def is_frame(value: object) -> bool:
    """Whether this is a table, or a column that brings its own index."""
    return (
        isinstance(value, pl.DataFrame | pl.LazyFrame)
        or _is_pandas(value, "DataFrame", "Series")
        or (hasattr(value, "__arrow_c_stream__") and hasattr(type(value), "schema"))
        or (isinstance(value, np.ndarray) and value.dtype.names is not None)
    )


def to_polars(table: Any, label: str, ids: Sequence[str]) -> pl.DataFrame:
    """A table with its index as columns. `ids` are the names that a column of IDs may have.

    An index without a name is dropped, unless it is text and no column has the IDs: then it does.
    """
    if not is_frame(table):
        raise InputError(
            f"{label} is a {type(table).__name__}. Give a path, or a pandas, Polars or Arrow table."
        )
    if _is_pandas(table, "DataFrame", "Series"):
        columns = list(_pandas_columns(table))
    else:
        frame = table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
        columns = frame.get_columns()
    named = [column for column in columns if not is_label_name(column.name)]
    names = [column.name for column in named]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{label} has several columns named {some(sorted(repeated))}. Keep one.")
    index = [c for c in columns if is_label_name(c.name) and not c.dtype.is_numeric()]
    if len(index) == 1 and find_name(names, ids) is None:
        named.insert(0, index[0].alias(ids[0]))
    return pl.DataFrame(named)


def id_table(listed: Any, label: str, ids: Sequence[str]) -> pl.DataFrame:
    """A table that has IDs among its columns, or any list of them, as a table."""
    if _is_pandas(listed, "Series", "Index") and getattr(listed, "nlevels", 1) == 1:
        table = _from_pandas(ids[0], listed).to_frame()
    elif is_frame(listed):
        table = to_polars(listed, label, ids)
    elif not isinstance(listed, Iterable) or getattr(listed, "ndim", 1) != 1:
        raise InputError(f"{label} is a {type(listed).__name__}. Give a path, or a list of IDs.")
    elif isinstance(listed, pl.Series) or hasattr(listed, "to_pylist"):
        table = pl.Series(listed).to_frame(ids[0])
    else:
        items = sorted(listed, key=str) if isinstance(listed, set | frozenset) else list(listed)
        is_pairs = bool(items) and isinstance(items[0], tuple | list)
        table = pl.DataFrame(items, orient="row" if is_pairs else "col", strict=False)
    if table.width > 1:
        return table
    if table.is_empty():
        raise InputError(f"{label} is empty. List some IDs, or leave it out.")
    if table.dtypes[0] == pl.Boolean:
        raise InputError(f"{label} is a mask of True and False. Give the IDs that it selects.")
    return as_text(table.to_series()).to_frame(ids[0])


def find_name(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The first of `wanted` that is among `names`, as it is written there."""
    written = {name_key(name): name for name in names}
    return next((written[key] for key in map(name_key, wanted) if key in written), None)


def has_header(table: pl.DataFrame) -> bool:
    """False if the columns have only the numbers that pandas or Polars gives them by default."""
    return not all(re.fullmatch(r"(column_)?\d+", name) for name in table.columns)


def quote_style(table: pl.DataFrame) -> Literal["necessary", "non_numeric"]:
    """How to write a table so that no row passes for a comment."""
    is_marked = table.to_series().cast(pl.String).str.starts_with("#").any()
    return "non_numeric" if is_marked else "necessary"


def as_text(ids: pl.Series) -> pl.Series:
    """Names as text. One blank among whole numbers makes floats of them, which is undone."""
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
        whole = ids.cast(pl.Int64, strict=False)
        ids = whole if whole.eq_missing(ids).all() else ids
    return ids.cast(pl.String)


def _is_pandas(value: object, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def _pandas_columns(table: Any) -> Iterator[pl.Series]:
    if table.ndim == 1:
        table = table.to_frame("value" if table.name is None else table.name)
    for level, name in enumerate(table.index.names):
        if name is None or name not in table.columns:
            yield _from_pandas("" if name is None else name, table.index.get_level_values(level))
    for name, column in table.items():
        yield _from_pandas(name, column)


def _from_pandas(name: object, column: Any) -> pl.Series:
    """`pl.from_pandas` needs pyarrow (185 MB) for text, and refuses columns of mixed types."""
    name, dtype = str(name), column.dtype
    if dtype.name == "category":
        levels = as_text(_from_pandas(name, dtype.categories))
        codes = pl.Series(column.array.codes)
        return levels.gather(codes.set(codes < 0, None)).cast(pl.Categorical)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    return pl.Series(name, column.to_numpy(object, na_value=None).tolist(), strict=False)


def frame_digest(table: pl.DataFrame) -> str:
    """A fingerprint of the names, numbers and text. Polars' own hashes vary with its release."""
    state = xxhash.xxh3_128("\t".join(table.columns).encode())
    for rows in table.iter_slices(1 << 16):
        for column in rows:
            if column.dtype.is_numeric():
                state.update(column.cast(pl.Float64).to_numpy().data)
            elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
                text = column.cast(pl.String).fill_null("").str.join("\n")
                state.update(text.cast(pl.Binary).item())
    return "xxh3:" + state.hexdigest()
