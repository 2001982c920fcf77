"""The delete-a-block jackknife, for blocks of any sizes (Busing et al. 1999)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Jackknife:
    """Errors from replicates: arrays whose row 0 is the estimate t, and row b is t_b without b.

    Block b of B holds the share 1/h_b of the data. Then

        t_J = t + sum_b (1 - 1/h_b) (t - t_b)
        variance = (1/B) sum_b [t + (h_b - 1) (t - t_b) - t_J]^2 / (h_b - 1)

    With equal shares this is the ordinary jackknife.
    """

    sizes: NDArray[np.int64]
    weighted: bool = True  # if not, blocks count as equal whatever their sizes

    @classmethod
    def equal(cls, replicates: NDArray) -> "Jackknife":
        """The ordinary jackknife, with as many blocks as these replicates have."""
        return cls(np.ones(len(replicates) - 1, np.int64))

    def corrected(self, replicates: NDArray) -> NDArray[np.float64]:
        """t_J, the estimate less the jackknife's estimate of its bias."""
        return replicates[0] + self._correction(replicates)

    def se(self, replicates: NDArray) -> NDArray[np.float64]:
        others = self._others_per_block
        spread = (replicates[0] - replicates[1:]).T * others
        spread -= self._correction(replicates)[..., None]
        return np.sqrt(np.mean(spread**2 / others, axis=-1))

    def _correction(self, replicates: NDArray) -> NDArray[np.float64]:
        others = self._others_per_block
        return (others / (others + 1)) @ (replicates[0] - replicates[1:])

    @property
    def _others_per_block(self) -> NDArray[np.float64]:
        """h_b - 1."""
        sizes = self.sizes if self.weighted else np.ones(len(self.sizes))
        return sizes.sum() / sizes - 1
