"""The result of a fit as users hold it: it shows, reads, plots and saves itself."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from ldscope.api.display import Tabular, displayable
from ldscope.api.verb import current_command
from ldscope.errors import InputError, counted, some, spelled_out
from ldscope.formats.files import PathLike, user_path
from ldscope.polars_runtime import refuse_if_forked
from ldscope.results.result import FitResult
from ldscope.results.schema import description

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Tabular, FitResult):
    """What a fit or `meta` found, as Polars frames.

    `tables` has them all by name, and each is also an attribute. `record` has the options, the
    inputs' digests, the SNPs lost at each step and the notices.
    """

    summary: pl.DataFrame
    snp_terms: pl.DataFrame
    pair_terms: pl.DataFrame
    xi_curve: pl.DataFrame
    interactions: pl.DataFrame
    partner_terms: pl.DataFrame
    comparison: pl.DataFrame
    rg: pl.DataFrame
    rg_matrix: pl.DataFrame
    rg_interactions: pl.DataFrame
    celltypes: pl.DataFrame
    controls: pl.DataFrame
    heterogeneity: pl.DataFrame
    traits: pl.DataFrame

    @classmethod
    def _of(cls, fit: FitResult) -> Self:
        return cls(**{field.name: getattr(fit, field.name) for field in fields(cls)})

    @property
    def reading(self) -> list[str]:
        """A few plain sentences on the estimates."""
        from ldscope.report.reading import plain_reading

        refuse_if_forked()
        return plain_reading(self)

    @property
    def plots(self) -> list[str]:
        """The names that `plot` takes."""
        from ldscope.report.charts import chart_names

        refuse_if_forked()
        return chart_names(self)

    def plot(self, name: str | None = None) -> "Figure":
        """One of `plots`, by default the first. A notebook shows it, and `savefig` saves it."""
        from ldscope.report.charts import draw_chart

        names = self.plots
        if not names:
            raise InputError("This result has nothing to plot. See its tables and notes.")
        if name is not None and name not in names:
            raise InputError(f"There is no plot {name!r}. Choose from: {some(names, 20)}.")
        return displayable(draw_chart(self, name or names[0]))

    def save(self, out: PathLike, *, report: bool = True) -> Path:
        """Write the folder that a fit's `out` gives, for `load_result`. Returns its path."""
        refuse_if_forked()
        folder = user_path(out)
        page = None
        if report:
            from ldscope.report.page import render_page

            try:
                page = render_page({spelled_out(folder.resolve().name): self})
            except Exception:
                self.write(folder)  # the fit must not be lost with its report
                raise
        self.write(folder, page)
        return folder

    def _heading(self) -> str:
        failed = f", {len(self.failures):,} failed" if self.failures else ""
        traits = counted(len(self.record["traits"]), "trait")
        return f"{self.record['analysis']} of {traits}{failed}; tables {some(self.tables, 20)}"

    def _text(self) -> str:
        failures = (f"{trait} failed: {cause}" for trait, cause in self.failures.items())
        return "\n".join([*self.reading, *failures])

    def _tables(self) -> dict[str, pl.DataFrame]:
        main = self.record["analysis"]  # `rg` and `interactions` name their own tables
        return dict(sorted(self.tables.items(), key=lambda table: table[0] != main))

    def _repr_html_(self) -> str:
        from ldscope.report.page import render_summary

        return render_summary(self)


_TABLE_HELP = [f"{name}: {description(name)}" for name in Result.__annotations__]
Result.__doc__ = "\n    ".join([Result.__doc__ or "", *_TABLE_HELP])


def load_result(folder: PathLike) -> Result:
    """Read the folder of a fit or of `meta`: all tables, to 7 digits, and exact delete values."""
    refuse_if_forked()
    return Result._of(FitResult.read(folder))


def delivered(result: Result, out: PathLike | None, report: bool) -> None:
    """Note what made a new result, and save it if asked."""
    result.record["command"] = current_command()
    if out is not None:
        result.save(out, report=report)
