"""The options of `simulate` and `evolve`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING

from ldscope.errors import InputError
from ldscope.options import flag_of, option, score

if TYPE_CHECKING:
    from ldscope.api.staging import Ids, Table
    from ldscope.formats.files import PathLike
    from ldscope.formats.genotypes.array import Genotypes

PEOPLE, SNPS, FEWEST_PEOPLE = 5_000, 20_000, 10

_out = partial(score.out_option, "The folder for the results.", metavar="DIR")
_coalescent = partial(option, None, kind=int, section="Individuals and SNPs")
_cohort = partial(option, section="A cohort to fit")


def check_range(name: str, value: float | None, least: int, most: float) -> None:
    """Refuse an option's value that lies outside its range."""
    if value is not None and not least <= value <= most:
        limit = f"at most {most:,}" if value > most else f"at least {least}"
        raise InputError(f"{flag_of(name)} must be {limit}, not {value:,}.")


@dataclass(frozen=True)
class SimulateOptions:
    """The arguments of `simulate`."""

    panel: "PathLike | Genotypes | None" = option(
        None, "A genotype file or `Genotypes`. With None, a coalescent panel.", completes="panel"
    )
    _: KW_ONLY
    out: "PathLike | None" = _out(in_python="With None, the GWAS come back as data frames.")
    design: "PathLike" = option(
        "polygenic",
        "polygenic, two-traits, case-control, stratified, ldspec-null, ldspec-causal, "
        "ildsc-interactions, another preset, or a design file.",
        metavar="PRESET|FILE.toml",
        completes="design",
    )
    replicates: int = option(1, "How many. A pass over the genotypes serves 100.", int, "R")
    first: int = option(1, "The first one's number, to take a long run in portions.", int, "I")
    seed: int = option(1, "Fixes all that is drawn.", int, "S")
    details: bool = option(False, "Also give each trait's effects and phenotypes.")
    people: int | None = _coalescent(f"In a coalescent panel. Default: {PEOPLE:,}.", metavar="N")
    snps: int | None = _coalescent(f"In a coalescent panel. Default: {SNPS:,}.", metavar="M")
    ancestral: "Table | None" = score.ancestral_option()
    derived: str | None = score.derived_option()
    extract: "Ids | None" = score.extract_option()
    maf: float | None = score.maf_option()
    threads: int | None = score.threads_option()

    def __post_init__(self) -> None:
        limits = {
            "seed": (0, float("inf")),
            "replicates": (1, 100_000),
            "first": (1, 1_000_000_000),
            "people": (FEWEST_PEOPLE, 500_000),
            "snps": (1, 3_000_000),  # a .bim's positions have 32 bits
        }
        for name, (least, most) in limits.items():
            if not isinstance(count := getattr(self, name), Integral | None):
                raise InputError(f"--{name} must be a whole number, not {count!r}.")
            check_range(name, getattr(self, name), least, most)
        if self.panel is not None and (self.people or self.snps):
            raise InputError(
                "--people and --snps size a coalescent panel. With PANEL, leave them out."
            )


@dataclass(frozen=True)
class EvolveOptions:
    """The arguments of `evolve`."""

    out: "PathLike | None" = _out(in_python="With None, nothing is written.")
    _: KW_ONLY
    preset: str = option(
        "short",
        "A rescaled run of a minute or two, or the LDSPEC paper's full model.",
        metavar="short|paper",
    )
    runs: int | None = option(None, "Populations a scenario. Default: the preset's.", int, "N")
    size: int | None = option(None, "Diploids that stand for 10,000. Default: likewise.", int, "N")
    effects: Sequence[float] | None = option(
        None,
        "An effect size at which to measure LD besides 0.1; may be repeated.",
        float,
        "BETA",
        flag="--effect",
        many=True,
    )
    seed: int = option(1, "Fixes every run, whatever the number of runs or threads.", int, "N")
    panel: str | None = _cohort(
        None,
        "Also write the populations under this selection as a cohort, with a GWAS.",
        metavar="strong|moderate|none",
    )
    people: int = _cohort(10_000, "The cohort's size.", int, "N")
    h2: float = _cohort(0.5, "Its trait's heritability.", float, "X")
    threads: int | None = score.threads_option()
