"""Cross-trait LD score regression straight from its formulas, sharing no code with ldscope."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Data:
    """The SNPs of one pair. `scores` is (SNPs, terms), and `m` has each term's size."""

    z1: np.ndarray
    z2: np.ndarray
    n1: np.ndarray
    n2: np.ndarray
    scores: np.ndarray
    weight_ld: np.ndarray
    m: np.ndarray


def equal_blocks(count, blocks):
    edges = np.floor(np.linspace(0, count, min(blocks, count) + 1))
    return np.searchsorted(edges, np.arange(count), side="right") - 1


def se(replicates):
    blocks = len(replicates) - 1
    pseudo = blocks * replicates[0] - (blocks - 1) * replicates[1:]
    return np.sqrt(np.var(pseudo, ddof=1) / blocks)


def least_squares(x, y, weights):
    root = np.sqrt(weights)
    scale = np.abs(x).mean(axis=0)
    return np.linalg.lstsq(x / scale * root[:, None], y * root, rcond=None)[0] / scale


def regress(d, blocks, h2s=None, intercept=None, two_step=None, labels=None):
    """Replicates of the total and of the intercept, each refitted from scratch.

    Without `h2s`, both traits of `d` are one. `labels` puts the SNPs into blocks of one's own.
    """
    n, y, ld, m = np.sqrt(d.n1 * d.n2), d.z1 * d.z2, d.scores.sum(axis=1), d.m.sum()
    x = d.scores * n[:, None]

    def weights(total, a, ld):
        ld = np.maximum(ld, 1)
        if h2s is None:
            variance = 2 * (a + np.clip(total, 0, 1) * n * ld / m) ** 2
        else:
            (h1, a1), (h2, a2) = ((np.clip(h[0], 0, 1), a[0]) for h, a in h2s)
            both = (a1 + d.n1 * h1 * ld / m) * (a2 + d.n2 * h2 * ld / m)
            variance = np.abs(both) + (a + np.clip(total, -1, 1) * n * ld / m) ** 2
        return 1 / (variance * np.maximum(d.weight_ld, 1))

    def reweighted(fixed, rows, ld, labels):
        def fit(w):
            if fixed is not None:
                return least_squares(x, y - fixed, w * rows) @ d.m, fixed
            coefficients = least_squares(np.column_stack([x, np.ones(len(y))]), y, w * rows)
            return coefficients[:-1] @ d.m, coefficients[-1]

        w = weights(*fit(weights(*fit(start), ld)), ld)
        return np.array([fit(w)] + [fit(w * (labels != b)) for b in range(count)]).T

    null = (1 if h2s is None else 0) if intercept is None else intercept
    start = weights(m * (y.mean() - null) / (n * ld).mean(), null, ld)
    everything = np.ones(len(y), bool)
    if two_step is None:
        count = blocks if labels is not None else min(blocks, len(y))
        labels = equal_blocks(len(y), blocks) if labels is None else labels
        return reweighted(intercept, everything, ld, labels)
    modest, count = (d.z1**2 < two_step) & (d.z2**2 < two_step), blocks
    if labels is None:
        labels = equal_blocks(modest.sum(), blocks)[np.maximum(np.cumsum(modest) - 1, 0)]
    _, intercepts = reweighted(None, modest, n * ld / n.mean(), labels)
    totals, _ = reweighted(intercepts[0], everything, ld, labels)
    coupling = m * (start * x[:, 0]).sum() / (start * x[:, 0] ** 2).sum()
    return np.array([totals - coupling * (intercepts - intercepts[0]), intercepts])


def pair(d, blocks, intercepts=(None, None, None), two_step=None, labels=None):
    """The replicates of h2 1, h2 2 and the genetic covariance."""
    h2s = [
        regress(Data(z, z, n, n, d.scores, d.weight_ld, d.m), blocks, None, a, two_step, labels)
        for z, n, a in ((d.z1, d.n1, intercepts[0]), (d.z2, d.n2, intercepts[1]))
    ]
    return *h2s, regress(d, blocks, h2s, intercepts[2], two_step, labels)
