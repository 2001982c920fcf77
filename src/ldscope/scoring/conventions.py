"""How each convention defines its scores. See docs/model.md."""

from dataclasses import dataclass

from ldscope.errors import InputError
from ldscope.store.manifest import ConventionName


@dataclass(frozen=True)
class Convention:
    name: ConventionName
    pearson: bool = True  # else genotypes are scaled by sqrt(2p(1-p)), and constant SNPs are kept
    unbiased: bool = True  # remove what a finite panel adds to each product of correlations
    window_run: int = 1  # consecutive SNPs that share one window
    ildsc_interactions: bool = False  # count the SNP itself, weight by v, take E[V^2] to be 1/n

    def bias(self, n_samples: int) -> float:
        """b in u(r) = r^2 - b (1 - r^2)."""
        return 1 / (n_samples - 2 if n_samples > 2 else n_samples) if self.unbiased else 0.0


CONVENTIONS = {
    "standard": Convention("standard"),
    "ldspec": Convention("ldspec", pearson=False, unbiased=False, window_run=1000),
    "ildsc": Convention("ildsc", ildsc_interactions=True),
}


def convention_named(name: str) -> Convention:
    if name.lower() not in CONVENTIONS:
        raise InputError(f"There is no convention {name!r}. Choose from: {', '.join(CONVENTIONS)}.")
    return CONVENTIONS[name.lower()]
