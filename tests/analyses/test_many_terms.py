"""The default number of blocks is held to the limit on the block sums' memory."""

import numpy as np
import polars as pl
import pytest

import ldscope

N_SNPS, N_TERMS = 400, 1200


@pytest.mark.parametrize("fit", [ldscope.h2, ldscope.rg])
def test_too_many_terms_for_the_default_blocks(tmp_path, fit):
    rng = np.random.default_rng(1)
    places = np.arange(1, N_SNPS + 1)
    snps = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in places], "BP": 3_000_000 * places})
    scores = pl.DataFrame(rng.random((N_SNPS, N_TERMS)), [f"a{j}L2" for j in range(N_TERMS)])
    snps.hstack(scores).write_csv(tmp_path / "ld.l2.ldscore", separator="\t")
    snps.with_columns(L2=5.0).write_csv(tmp_path / "w.l2.ldscore", separator="\t")
    for ending in ("M", "M_5_50"):
        (tmp_path / f"ld.l2.{ending}").write_text("\t".join(["1000"] * N_TERMS))
    gwas = snps.select("SNP", A1=pl.lit("A"), A2=pl.lit("G"), N=5000, Z=rng.normal(size=N_SNPS))
    # 185 blocks of 1,203 x 1,203 doubles are 1.995 GiB.
    with pytest.raises(ldscope.InputError, match="Give --blocks 185"):
        fit({"a": gwas, "b": gwas}, scores=tmp_path / "ld", weights=tmp_path / "w")
