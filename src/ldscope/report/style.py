"""The look that the figures share. Nothing here outlasts a `with styled()` block."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import offset_copy

from ldscope.report.text import short, width
from ldscope.results.result import FitResult
from ldscope.shared_settings import settings_lock

GREY, BLUE, ORANGE = "#6b6b6b", "#0072B2", "#D55E00"
CAPTION_LETTERS, _LABEL_LETTERS = 130, 46
WIDTH = 7.2  # inches: two columns of a journal
FORMATS = ("png", "svg", "pdf")
UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
SIGNS = {1: "Positive LD", -1: "Negative LD", 0: "Either LD sign"}
STRATA: dict[str | None, tuple[str, str, str]] = {  # label, colour (Okabe and Ito), marker
    "lowfreq": ("Low-frequency", ORANGE, "s"),
    "common": ("Common", BLUE, "o"),
    None: ("Any MAF", "#333333", "D"),
}
_SETTINGS = {
    "text.parse_math": False,  # a $ in a trait's or a term's name is a character
    "font.size": 8,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "figure.labelsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "savefig.dpi": 300,
    "savefig.bbox": "tight",  # no label is cut off
    "savefig.pad_inches": 0.05,
    "pdf.fonttype": 42,  # text stays editable
    "svg.fonttype": "none",
    "svg.hashsalt": "ldscope",
}
_UNCROPPED = {"savefig.bbox": "standard"}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class NothingToDraw(Exception):
    """The message says what the result lacks."""


@contextmanager
def styled(cropped: bool = True) -> Iterator[None]:
    """Threads draw in turn. Cropping a saved figure to its contents costs a second drawing."""
    styles = ["default", _SETTINGS, {} if cropped else _UNCROPPED]
    with settings_lock, matplotlib.style.context(styles):  # type: ignore[arg-type]
        yield


def save_figures(
    figures: Mapping[str, Figure], folder: Path, kinds: Sequence[str] = FORMATS
) -> None:
    """Write each figure under its name, in each format. No file records its date."""
    with styled():
        for (name, figure), kind in product(figures.items(), kinds):
            figure.savefig(folder / f"{name}.{kind}", metadata=UNDATED[kind])


def canvas(title: str, caption: str, width: float, height: float) -> Figure:
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    if caption:
        figure.supxlabel(caption, color=GREY)
    return figure


class Sheet:
    """A canvas laid out in inches, which is much faster than Matplotlib's own layouts."""

    def __init__(
        self,
        title: str,
        caption: str,
        height: float,
        top: float = 0,
        bottom: float = 0.45,
        wide: float = WIDTH,
    ) -> None:
        """`height` is that of the axes, and `top` and `bottom` the room for their labels."""
        lines = textwrap.wrap(caption, CAPTION_LETTERS)
        self._bottom, self._height = bottom + 0.1 + 0.125 * len(lines), height
        self._whole = self._bottom + height + top + 0.38
        self._wide = wide
        self.figure = Figure((wide, self._whole))
        self.figure.suptitle(title, y=1 - 0.07 / self._whole, fontweight="bold")
        self.figure.supxlabel("\n".join(lines), y=0.05 / self._whole, color=GREY)

    def axes(self, left: float, width: float, height: float | None = None) -> Axes:
        up = self._bottom / self._whole, (height or self._height) / self._whole
        return self.figure.add_axes((left / self._wide, up[0], width / self._wide, up[1]))

    def across(self, count: int, left: float, gap: float = 0.25) -> list[Axes]:
        step = (self._wide - left - 0.2 + gap) / count
        return [self.axes(left + place * step, step - gap) for place in range(count)]


def label_width(labels: Sequence[str], size: float = 7, limit: int = _LABEL_LETTERS) -> float:
    """Inches enough for the longest label, once shortened."""
    font, measure = FontProperties(size=size), text_to_path.get_text_width_height_descent
    longest = sorted((short(label, limit).replace("…", "W") for label in labels), key=width)[-4:]
    points = max(
        measure(t, font, False)[0] if t.isascii() else 0.6 * size * width(t) for t in longest
    )
    return 0.15 + 1.05 * points / 72


def label_rows(ax: Axes, labels: Sequence[str], size: float = 7) -> None:
    """As text, since each tick takes Matplotlib milliseconds."""
    left = offset_copy(ax.get_yaxis_transform(), ax.get_figure(), -4, 0, "points")  # type: ignore[arg-type]
    for place, label in enumerate(labels):
        text = short(label, _LABEL_LETTERS)
        ax.text(0, place, text, size=size, ha="right", va="center", transform=left)


def power_of_ten(largest: float) -> tuple[float, str]:
    """A unit that keeps an axis's numbers short, and what to add to its label."""
    power = math.floor(math.log10(largest))
    if -3 <= power <= 4:
        return 1, ""
    return 10.0**power, f" (\N{MULTIPLICATION SIGN}10{str(power).translate(_RAISED)})"


def diverging() -> Colormap:
    return matplotlib.colormaps["RdBu_r"].with_extremes(bad="#bdbdbd")


def subject(result: FitResult) -> str:
    """Whose estimates these are."""
    pooled = result.tables.get("traits")
    names = list(result.record["traits"] if pooled is None else pooled.filter("pooled")["trait"])
    return f"in {short(names[0])}" if len(names) == 1 else f"across {len(names):,} traits"
