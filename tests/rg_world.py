"""Score files, and traits with a known genetic covariance."""

import naive_rg
import numpy as np
import polars as pl

import ldscope


def write_scores(folder, ld, weight_ld, m):
    """As ldsc's files, which have no alleles."""
    folder.mkdir(exist_ok=True)
    rows = np.arange(len(ld))
    snps = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in rows], "BP": rows + 1})
    for name, values in (("ld", ld), ("w", weight_ld)):
        snps.with_columns(L2=values).write_csv(folder / f"{name}.l2.ldscore", separator="\t")
    (folder / "ld.l2.M_5_50").write_text(f"{m}\n")
    (folder / "ld.l2.M").write_text(f"{2 * m}\n")
    return {"scores": folder / "ld", "weights": folder / "w"}


def frame(z, n):
    ids = [f"rs{i}" for i in range(len(z))]
    return pl.DataFrame({"SNP": ids, "A1": "A", "A2": "G", "Z": z, "N": n})


def rows_of(table):
    return table["SNP"].str.slice(2).cast(pl.Int64).to_numpy()


class World:
    """Scores, and traits drawn from the model with a known genetic covariance."""

    S = np.array([[0.4, 0.2, -0.1], [0.2, 0.3, 0.0], [-0.1, 0.0, 0.5]])
    OVERLAP = np.array([[1, 0.3, 0], [0.3, 1, 0], [0, 0, 1]])

    def __init__(self, folder, size):
        rng = np.random.default_rng(size)
        self.ld, self.m = rng.gamma(1.5, 15, size).round(3), 20_000
        self.weight_ld = (self.ld * rng.uniform(0.2, 1, size)).round(3)
        self.files = write_scores(folder, self.ld, self.weight_ld, self.m)

    def traits(self, seed=0, missing=0.1):
        rng, size = np.random.default_rng(seed), len(self.ld)
        n = rng.integers(4000, 6000, (size, 3)).astype(float)
        genetic = rng.multivariate_normal(np.zeros(3), self.S, size)
        z = genetic * np.sqrt(n * self.ld[:, None] / self.m)
        z += rng.multivariate_normal(np.zeros(3), self.OVERLAP, size)
        return {
            name: frame(z[:, t], n[:, t]).filter(rng.random(size) >= missing)
            for t, name in enumerate("abc")
        }

    def rg(self, traits, **options):
        return ldscope.rg(traits, **self.files, **({"threads": 1} | options))

    def data(self, first, second, chisq_max=None):
        both = first.join(second, on="SNP", maintain_order="left")
        if chisq_max:
            both = both.filter((pl.col("Z") * pl.col("Z_right")) ** 2 < chisq_max**2)
        rows = rows_of(both)
        columns = (both[name].to_numpy() for name in ("Z", "Z_right", "N", "N_right"))
        scores = self.ld[rows, None], self.weight_ld[rows], np.array([self.m])
        return naive_rg.Data(*columns, *scores), rows
