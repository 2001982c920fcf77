"""PolyFun's Parquet scores and annotations, written by pandas as PolyFun writes them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from genotype_files import write_records

import ldscope
from ldscope import InputError
from ldscope.formats.snp_table import read_annot

N_SNPS, N_PEOPLE, TAU = 600, 10_000, {"FOXL2": 3e-5, "base": 1e-5}
INDEXES = {
    "range": lambda table: table,
    "filtered": lambda table: table.set_axis(np.arange(len(table)) ** 2),
    "snpid": lambda table: table.set_index((table.SNP + "." + table.A1).rename("snpid")),
    "nameless IDs": lambda table: table.set_index("SNP").rename_axis(None),
    "several": lambda table: table.set_index(["CHR", "BP", "SNP", "A1", "A2"]),
    "types": lambda table: table.astype({"CHR": "category", "BP": float, "SNP": "category"}),
}


def write_study(folder, indexed=INDEXES["range"]):
    """Scores, weights and a GWAS whose twin SNPs' mean chi-squared is 1 + N sum(tau x score)."""
    rng, gwas = np.random.default_rng(3), []
    for c in (1, 2):
        ids = [f"rs{c}{i:04}" for i in range(N_SNPS)]
        snps = pd.DataFrame({"CHR": c, "SNP": ids, "BP": np.arange(N_SNPS) * 100 + 1})
        snps = snps.assign(A1="A", A2="G")
        snps.loc[1, ["SNP", "BP", "A1"]] = ids[0], 1, "C"  # a site with three alleles
        part, whole = rng.uniform([0, 10], [9, 50], (N_SNPS // 2, 2)).repeat(2, axis=0).T
        scores = snps.assign(FOXL2=part, base=whole)
        tables = {
            f"a.{c}.l2.ldscore": scores,
            f"a.{c}.annot": snps.assign(FOXL2=np.arange(N_SNPS) % 4 == 0, base=1),
            f"w.{c}.l2.ldscore": snps.assign(L2=scores.base),
        }
        for name, table in tables.items():
            indexed(table).to_parquet(folder / f"{name}.parquet")
        (folder / f"a.{c}.l2.M").write_text(f"{N_SNPS // 4} {N_SNPS}\n")
        z = np.sqrt(1 + N_PEOPLE * sum(tau * scores[name] for name, tau in TAU.items()))
        z *= np.sqrt(1 + np.outer(rng.uniform(0, 1, N_SNPS // 2), [1, -1]).ravel())
        gwas.append(snps.assign(Z=z * rng.choice([1, -1], N_SNPS), N=N_PEOPLE)[1:])
    pd.concat(gwas).to_csv(folder / "trait.sumstats", sep="\t", index=False)
    return folder / "trait.sumstats"


@pytest.mark.parametrize("index", INDEXES)
def test_a_fit_finds_the_true_coefficients(tmp_path, index):
    gwas = write_study(tmp_path, INDEXES[index])
    result = ldscope.h2(gwas, scores=tmp_path / "a.", weights=tmp_path / "w.")
    assert dict(result.snp_terms.select("term", "tau").rows()) == pytest.approx(TAU, rel=1e-5)
    assert result.summary["n_snps"][0] == 2 * (N_SNPS - 2)
    assert result.summary["h2_all"][0] == pytest.approx(300 * 3e-5 + 1200 * 1e-5, rel=1e-5)


def test_ldsc_py_reads_them(tmp_path, run):
    gwas = write_study(tmp_path, INDEXES["snpid"])
    options = ["--ref-ld", tmp_path / "a.1", "--w-ld", tmp_path / "w.1", "--out", tmp_path / "out"]
    run("--h2", gwas, *options, "--not-M-5-50", "--overlap-annot", program="ldsc.py")
    shares = pl.read_csv(tmp_path / "out.results", separator="\t")["Prop._h2"]
    assert shares.to_list() == pytest.approx([150 * 4e-5 / (150 * 3e-5 + 600 * 1e-5), 1], rel=1e-4)


def test_an_annotation_tells_the_variants_of_one_id_apart_by_their_alleles(tmp_path):
    records = [f"1 {site} . GT 0/0 0/1 1/1 0/1" for site in ("5 a G A", "5 a G C", "9 b G T")]
    panel = write_records(tmp_path / "panel.vcf", records, "pqrs")
    rows = {"CHR": 1, "SNP": [*"aaab"], "BP": [5, 5, 5, 9], "A1": [*"TGAT"], "A2": [*"GCGG"]}
    pd.DataFrame(rows | {"x": [9.0, 2, 3, 4]}).to_parquet(file := tmp_path / "x.annot.parquet")
    store = ldscope.score(panel, tmp_path / "store", model="base", annot=file, window="1kb")
    assert store.panel_of("1")["annot:x"].to_list() == [3, 2, 4]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.nan], "no value for x in row 2"),
        (["1", "b"], "'b' for x"),
        ([[1], [2]], "one number"),
    ],
)
def test_bad_cells_and_cut_files_are_refused(tmp_path, values, message):
    pd.DataFrame({"SNP": [*"ab"], "x": values}).to_parquet(file := tmp_path / "x.annot.parquet")
    with pytest.raises(InputError, match=message):
        read_annot(file)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        read_annot(file)
