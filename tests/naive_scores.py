"""The naive twin of scoring: dense float matrices and the formulas as the manual gives them."""

import numpy as np


class Naive:
    def __init__(self, panel, convention="standard", derived="alt", alpha=-1.0):
        calls = np.where(panel.calls < 0, np.nan, panel.calls.astype(float))
        varies = np.array([len(set(row[row >= 0])) > 1 for row in calls])
        self.kept = np.flatnonzero(varies | (convention == "ldspec"))
        calls, self.convention = calls[self.kept], convention
        self.bp = panel.bp[self.kept]
        self.cm = None if panel.cm is None else panel.cm[self.kept]
        self.n = n = calls.shape[1]

        called, total = np.isfinite(calls).sum(axis=1), np.nansum(calls, axis=1)
        p = total / np.maximum(2 * called, 1)
        self.maf = np.minimum(total, 2 * called - total) / np.maximum(2 * called, 1)
        self.v = 2 * p * (1 - p)
        self.w = self.v ** (1 + alpha)
        centred = np.nan_to_num(calls - 2 * p[:, None])
        if derived == "minor":
            centred[p > 0.5] *= -1
        sd = centred.std(axis=1)
        self.x = centred / np.where(sd > 0, sd, 1)[:, None]
        scaled = centred / np.sqrt(np.where(self.v > 0, self.v, 1))[:, None]
        scaled = scaled if convention == "ldspec" else self.x
        self.r = scaled @ scaled.T / n
        self.r[np.abs(self.r) < 1e-12] = 0
        self.r[sd == 0, sd == 0] = 1
        self.b = 0 if convention == "ldspec" else 1 / (n - 2 if n > 2 else n)

    def window(self, size, unit):
        """inside[i, j]: SNP j is in the window of SNP i."""
        place = {"bp": self.bp, "cM": self.cm, "SNPs": np.arange(len(self.bp))}[unit]
        inside = np.abs(place[:, None] - place) <= size
        if self.convention == "ldspec":
            for first in range(0, len(place), 1000):
                inside[first : first + 1000] = inside[first : first + 1000].any(axis=0)
        return inside

    def ld(self, annotation, inside):
        adjusted = self.r**2 - self.b * (1 - self.r**2)
        return (adjusted * inside) @ (annotation * self.w)

    def dld(self, pairs, inside):
        r, inside = self.r * inside, inside.astype(float)
        products = ((r @ pairs) * r).sum(axis=1)
        null = ((inside @ (pairs * self.r)) * inside).sum(axis=1)
        return products - self.b * (null - products)

    def partners(self, size, unit="SNPs"):
        """As `window`, for interactions."""
        place = {"bp": self.bp, "cM": self.cm, "SNPs": np.arange(len(self.bp))}[unit]
        inside = np.abs(place[:, None] - place) <= size
        np.fill_diagonal(inside, self.convention == "ildsc")
        return inside

    def interaction(self, size, unit="SNPs", annotation=1):
        squares = (self.x**2 @ self.x.T / self.n) ** 2
        null, w = (self.x**2).var(axis=1)[:, None], self.w
        if self.convention == "ildsc":
            null, w = 1, self.v
        return ((squares - self.b * (null - squares)) * self.partners(size, unit)) @ (
            annotation * w
        )

    def proximity(self):
        apart = np.abs(self.bp[:, None] - self.bp)
        classes = {"common": self.maf >= 0.05, "lowfreq": (self.maf >= 0.005) & (self.maf < 0.05)}
        bins = {"0_100bp": (0, 100), "100bp_1kb": (100, 1000), "1_10kb": (1000, 10_000)}
        others = ~np.eye(len(self.bp), dtype=bool)
        return {
            f"{name}_{maf}_{sign}": others
            & (low <= apart)
            & (apart < high)
            & signed
            & np.outer(m, m)
            for name, (low, high) in bins.items()
            for maf, m in classes.items()
            for sign, signed in (("pos", self.r > 0), ("neg", self.r < 0))
        }
