"""How what the verbs return shows itself: at a prompt, in a notebook and as pandas."""

from functools import partial
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

import polars as pl

from ldscope.errors import InputError, some

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCREEN_DPI = 110


class Shown:
    """A one-line `repr`, and for `print` and notebooks some text above the first table."""

    def _heading(self) -> str:
        raise NotImplementedError

    def _text(self) -> str:
        return self._heading()

    def _tables(self) -> dict[str, pl.DataFrame]:
        return {name: part for name, part in vars(self).items() if isinstance(part, pl.DataFrame)}

    def _preview(self) -> list[pl.DataFrame]:
        return list(self._tables().values())[:1]

    def __repr__(self) -> str:
        return f"<ldscope.{type(self).__name__}: {self._heading()}>"

    def __str__(self) -> str:
        return "\n".join([self._text(), *map(str, self._preview())])

    def _repr_html_(self) -> str:
        tables = (table._repr_html_() for table in self._preview())
        return f"<pre>{escape(self._text())}</pre>{''.join(tables)}"


class Tabular(Shown):
    """Something with named tables."""

    def to_pandas(self, table: str | None = None) -> Any:
        """A table as a pandas frame: the one of this name, or else the main one."""
        tables = self._tables()
        if table is not None and table not in tables:
            raise InputError(f"There is no table {table!r}. Choose from: {some(tables, 20)}.")
        return as_pandas(tables[table or next(iter(tables))])


def as_pandas(table: pl.DataFrame) -> Any:
    """By way of NumPy, since Polars' own conversion needs pyarrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in table})


def displayable(figure: "Figure") -> "Figure":
    """Jupyter shows a bare figure as text until pyplot has started, so give it its own image."""
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: "Figure") -> bytes:
    from ldscope.report.style import styled

    image = BytesIO()
    with styled():
        figure.savefig(image, format="png", dpi=_SCREEN_DPI)
    return image.getvalue()
