"""A model whose terms leave some SNPs out gives no enrichment."""

import numpy as np
import polars as pl
import pytest

import ldscope

SNPS = 2000
RNG = np.random.default_rng(0)
PLACES = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in range(SNPS)], "BP": range(SNPS)})
PLACES = PLACES.with_columns(BP=1 + 50_000 * pl.col("BP"))
R2 = np.kron(np.diag(RNG.uniform(0.1, 0.9, SNPS // 20)), 1 - np.eye(20)) + np.eye(SNPS)
BIN, SLOPE = RNG.integers(5, size=SNPS), RNG.random(SNPS).round(2)
TERMS = {"a": BIN == 0, "b": BIN == 1, "rest": BIN > 1, "not_a": BIN > 0, "every": BIN >= 0}
TERMS |= {"up": SLOPE, "down": 1 - SLOPE}
TRAIT = PLACES.select("SNP", Z=RNG.normal(size=SNPS) * np.sqrt(1 + 0.1 * R2.sum(1)), N=5000)


@pytest.fixture
def files(tmp_path):
    """Writes ldsc's files for some terms, and returns their prefix."""

    def write(*names, annot=True):
        prefix, values = tmp_path / "_".join(names), {name: 1 * TERMS[name] for name in names}
        scores = {f"{name}L2" if names[1:] else "L2": R2 @ a for name, a in values.items()}
        PLACES.with_columns(**scores).write_csv(f"{prefix}.l2.ldscore", separator="\t")
        for suffix in ("M", "M_5_50"):
            prefix.with_suffix(f".l2.{suffix}").write_text(
                " ".join(str(a.sum()) for a in values.values())
            )
        if annot:
            PLACES.with_columns(CM=0, **values).write_csv(f"{prefix}.annot", separator="\t")
        return prefix

    return write


@pytest.mark.parametrize(
    ("sets", "annot"),
    [("a", True), ("a,b", True), ("a,b", False), ("a b", True), ("a,up", True), ("a,rest", True)],
)
def test_terms_that_leave_snps_out_are_refused(files, sets, annot):
    scores = [files(*names.split(","), annot=annot) for names in sets.split()]
    options = {"scores": scores, "weights": files("every"), "all_snps": True}
    with pytest.raises(ldscope.InputError, match="no base annotation"):
        ldscope.h2(TRAIT, **options)
    original = ldscope.h2(TRAIT, original=True, **options)
    assert "no_base" in [said.code for _, said in original.notices]
    assert original.snp_terms["tau"].count() == len(sets.replace(",", " ").split())
    assert {original.snp_terms[c].count() for c in ("enrichment", "enrichment_p", "prop_h2")} == {0}


@pytest.mark.parametrize(
    ("sets", "annot"),
    [
        ("a,b,rest", True),
        ("a,b,rest", False),
        ("a not_a", True),
        ("a,up,down", True),
        ("a every", True),
    ],
)
def test_terms_that_add_up_to_all_snps_stand_for_base(files, sets, annot):
    scores = [files(*names.split(","), annot=annot) for names in sets.split()]
    result = ldscope.h2(TRAIT, scores=scores, weights=files("every"), all_snps=True)
    row = result.snp_terms.row(1, named=True)
    assert abs(row["enrichment"] - 1) < 3 * row["enrichment_se"]


def test_choosing_only_some_bins_is_refused(files):
    with pytest.raises(ldscope.InputError, match="no base annotation"):
        ldscope.h2(TRAIT, scores=files("a", "b", "rest"), terms=["a", "b"])


@pytest.mark.parametrize("annot", [True, False])
def test_a_baseline_for_cell_types_must_cover_all_snps(files, annot):
    scores = [files("a", annot=annot), files("b")]
    with pytest.raises(ldscope.InputError, match="no base annotation"):
        ldscope.celltypes(TRAIT, scores=scores, weights=files("every"), original=True)


@pytest.mark.parametrize(("names", "lacks"), [(("a", "rest"), True), (("a", "not_a"), False)])
def test_ldsc_py_keeps_its_coefficients_alone(files, run, tmp_path, names, lacks):
    TRAIT.write_csv(tmp_path / "t.sumstats", separator="\t")
    flags = ["--h2", tmp_path / "t.sumstats", "--ref-ld", files(*names), "--w-ld", files("every")]
    flags += ["--overlap-annot", "--not-M-5-50", "--print-coefficients", "--out", tmp_path / "o"]
    run(*flags, program="ldsc.py")
    table = pl.read_csv(tmp_path / "o.results", separator="\t", null_values="NA")
    assert (tmp_path / "o.log").read_text().count("no base annotation") == lacks
    assert table["Enrichment"].count() == table["Enrichment_p"].count() == (0 if lacks else 2)
    assert table["Coefficient"].count() == 2
