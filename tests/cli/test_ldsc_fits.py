import re
import shlex
from functools import partial

import numpy as np
import polars as pl
import pytest
from ldsc_logs import assert_same_log

REFERENCE_RUNS = {
    "real-chr22": "h2_kb1000 h2_cm1 h2_kb1000_nointercept h2_annot4 rg_synthetic rg_bmi2015",
    "genomewide": (
        "h2_bmi2015 h2_bmi2015_nointercept h2_bmi2015_liability h2_bmi2018 h2_height_chr22 "
        "h2_casecontrol_liability h2_quant rg_synthetic rg_synthetic_nointercept rg_bmi2015"
    ),
}
FIRST, OTHER = "first.sumstats.gz", "second.sumstats.gz"
ONE_SCORE = ("--ref-ld-chr", "plain.", "--w-ld-chr", "plain.")


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


@pytest.fixture
def ldsc(run, reference, monkeypatch, tmp_path):
    monkeypatch.chdir(reference / "ldsc")
    return partial(run, "--out", tmp_path / "out", program="ldsc.py")


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder, names in REFERENCE_RUNS.items() for name in names.split()],
)
def test_ldscs_own_call_gives_its_log_and_files(run, shared, monkeypatch, tmp_path, folder, name):
    monkeypatch.chdir(folder := shared / "reference" / folder)
    log = folder / f"expected/{name}.log"
    call = re.search(r"\./ldsc\.py(.*?)Beginning", log.read_text(), re.S)[1]
    run(*shlex.split(call.replace("\\\n", "")), "--out", tmp_path / name, program="ldsc.py")
    assert_same_log(tmp_path / f"{name}.log", log)
    for file in folder.glob(f"expected/{name}.*delete"):
        theirs = np.loadtxt(file)
        np.testing.assert_allclose(np.loadtxt(tmp_path / file.name), theirs, 1e-6, 1e-15)
    for file in folder.glob(f"expected/{name}.results"):
        ours, theirs = table(tmp_path / file.name), table(file)
        assert ours.columns == theirs.columns
        assert ours["Category"].equals(theirs["Category"])
        assert ours.null_count().equals(theirs.null_count())
        np.testing.assert_allclose(ours[1:, 1:], theirs[1:, 1:], 1e-6)
        np.testing.assert_allclose(ours[:1, 1:7], theirs[:1, 1:7], 0, 1e-6)
        np.testing.assert_allclose(ours[:1, 7:], theirs[:1, 7:], 1e-6)


def write_scores(prefix, snps, scores, m):
    snps.hstack(pl.DataFrame(scores)).write_csv(f"{prefix}.l2.ldscore", separator="\t")
    for end, sizes in ((".M_5_50", m), (".M", 2 * np.array(m))):
        np.savetxt(f"{prefix}.l2{end}", [sizes])


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """Three scores on two chromosomes, weights for most SNPs, and a trait with one outlier."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(2)
    snps = pl.DataFrame({"CHR": np.repeat([1, 2], 1000), "BP": np.arange(2000)})
    snps = snps.select("CHR", pl.format("rs{}", "BP").alias("SNP"), "BP")
    x, w = rng.gamma(2, [3, 10, 2], (2000, 3)), rng.gamma(2, 4, 2000)
    n = rng.integers(9000, 11000, 2000)
    z = rng.normal(0, np.sqrt(1 + n * (x @ [6e-6, 2e-6, 1e-6])))
    z[3] = 12
    weighted = np.arange(2000) % 10 > 0
    for chromosome in (1, 2):
        here = snps["CHR"].to_numpy() == chromosome
        own, (a, base, b) = snps.filter(here), x[here].T
        write_scores(f"two.{chromosome}", own, {"aL2": a, "baseL2": base}, [2000, 9000])
        write_scores(f"base.{chromosome}", own, {"L2": base}, [9000])
        write_scores(f"a.{chromosome}", own, {"L2": a}, [2000])
        write_scores(f"b.{chromosome}", own, {"L2": b}, [1500])
        write_scores(
            f"w.{chromosome}", snps.filter(here & weighted), {"L2": w[here & weighted]}, [1]
        )
    write_scores("two.X", own.with_columns(CHR=pl.lit("X")), {"aL2": a, "baseL2": base}, [1, 1])
    snps.select("SNP").with_columns(Z=z, N=n).write_csv("t.sumstats", separator="\t")

    def naive(columns, m, intercept=None):
        """The coefficients and their covariance, from one weighted fit and 20 blocks."""
        used = weighted & (z**2 < 80)
        y, size, ld = z[used] ** 2, n[used], x[used][:, columns]
        start = intercept or 1
        h2 = np.clip(sum(m) * (y.mean() - start) / (size * ld.sum(1)).mean(), 0, 1)
        expected = start + h2 * size * np.maximum(ld.sum(1), 1) / sum(m)
        root = 1 / (expected * np.sqrt(np.maximum(w[used], 1)))
        design = np.column_stack([ld * size[:, None], *([] if intercept else [np.ones(len(y))])])
        design, y = design * root[:, None], (y - (intercept or 0)) * root
        block = np.searchsorted(np.floor(np.linspace(0, len(y), 21)), np.arange(len(y)), "right")
        fits = [np.linalg.lstsq(design[block != b], y[block != b])[0] for b in range(21)]
        fits = np.array(fits)[:, : len(m)]
        return fits[0], np.cov(20 * fits[0] - 19 * fits[1:], rowvar=False) / 20

    return naive


@pytest.mark.parametrize(
    ("flags", "m", "intercept"),
    [
        ("", [4000, 18000, 3000], None),
        ("--not-M-5-50 --intercept-h2 1.1", [8000, 36000, 6000], 1.1),
        ("--M 10,20,30", [10, 20, 30], None),
    ],
)
def test_several_prefixes_against_a_naive_fit(run, simulated, tmp_path, flags, m, intercept):
    common = "--h2 t.sumstats --ref-ld-chr two.,b.@ --w-ld-chr w. --n-blocks 20 --print-cov "
    log = run(*(common + flags).split(), program="ldsc.py").stdout
    tau, covariance = simulated([0, 1, 2], m, intercept)
    np.testing.assert_allclose(np.loadtxt("ldsc.cov"), covariance, 1e-6)
    lines = dict(line.split(": ", 1) for line in log.splitlines() if ": " in line)
    assert lines["Categories"] == "aL2_0 baseL2_0 L2_1"
    for label, expected in (("Coefficients", tau), ("Enrichment", tau * sum(m) / (tau @ m))):
        np.testing.assert_allclose(np.array(lines[label].split(), float), expected, 1e-3)
    assert "After merging with reference panel LD, 2000 SNPs remain." in log
    assert "After merging with regression SNP LD, 1800 SNPs remain." in log
    assert "Removed 1 SNPs with chi^2 > 80 (1799 SNPs remain)" in log


def test_cell_types_against_a_naive_fit(run, simulated, tmp_path):
    from scipy.stats import norm

    (tmp_path / "x.ldcts").write_text("second\tb.,a.\nfirst\ta.\n")
    flags = "--h2-cts t.sumstats --ref-ld-chr base. --w-ld-chr w. --ref-ld-chr-cts x.ldcts"
    run(*flags.split(), "--n-blocks", 20, "--print-all-cts", program="ldsc.py")
    alone, both = simulated([0, 1], [4000, 18000]), simulated([2, 0, 1], [3000, 4000, 18000])
    expected = {
        name: (tau[i], np.sqrt(cov[i, i]), norm.sf(tau[i] / np.sqrt(cov[i, i])))
        for name, (tau, cov), i in (("first", alone, 0), ("second", both, 0), ("second_1", both, 1))
    }
    ours = table("ldsc.cell_type_results.txt")
    assert ours.columns == ["Name", "Coefficient", "Coefficient_std_error", "Coefficient_P_value"]
    assert ours["Name"].to_list() == sorted(expected, key=lambda name: expected[name][2])
    np.testing.assert_allclose(ours[:, 1:], [expected[name] for name in ours["Name"]], 1e-6)


def test_a_bad_file_keeps_the_other_pairs(ldsc, tmp_path):
    prevalences = ("--samp-prev", "nan,nan,0.5", "--pop-prev", "nan,nan,0.01")
    flags = ("--rg", f"{FIRST},absent.gz,{OTHER}", *ONE_SCORE, *prevalences, "--print-delete-vals")
    process = ldsc(*flags, status=1)
    assert "absent.gz" in process.stderr
    header, failed, fitted = (
        row.split() for row in process.stdout.split("Results\n")[1].split("\n")[:3]
    )
    assert failed[1:] == ["absent.gz", *["NA"] * 10]
    row = dict(zip(header, fitted, strict=True))
    assert (row["rg"], row["h2_liab"]) == ("0.4253", "0.0239")
    assert np.loadtxt(tmp_path / f"out{FIRST}_{OTHER}.gencov.delete").shape == (200,)


def test_signs_are_aligned_even_without_the_allele_check(ldsc):
    log = ldsc("--rg", f"{FIRST},{OTHER}", *ONE_SCORE, "--no-check-alleles").stdout
    assert "Genetic Correlation: 0.4253 (0.0966)" in log


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--h2", FIRST, "--ref-ld", "nothing", "--w-ld", "plain.1"), "nothing.l2.ldscore"),
        (("--h2", FIRST, *ONE_SCORE, "--overlap-annot"), "--frqfile"),
        (("--h2", FIRST, *ONE_SCORE, "--samp-prev", 0.5), "--pop-prev"),
        (("--rg", f"{FIRST},{OTHER}", *ONE_SCORE, "--intercept-h2", 1), "one for each file"),
    ],
)
def test_errors_reach_stderr_and_the_log(ldsc, tmp_path, flags, cause):
    assert cause in ldsc(*flags, status=1).stderr
    assert cause in (tmp_path / "out.log").read_text().split("ERROR")[1]
    assert [file.name for file in tmp_path.iterdir()] == ["out.log"]


def test_overlaps_across_prefixes_and_an_empty_annotation(ldsc, tmp_path):
    """The reference's four annotations, as a full file and a thin one, beside one of no SNPs."""
    scores, annot = (
        pl.concat(table(f"baseline.{c}.{suffix}") for c in (1, 2))
        for suffix in ("l2.ldscore.gz", "annot.gz")
    )
    sizes = sum(np.loadtxt(f"baseline.{c}.l2.M_5_50") for c in (1, 2))
    frequencies = pl.concat(table(f"../inputs/panel.{c}.frq.gz") for c in (1, 2))
    frequencies.write_csv(tmp_path / "panel.frq", separator="\t")
    scores, annot = scores.with_columns(noneL2=0.0), annot.with_columns(none=0)
    m = dict(zip(annot.columns[4:], [*sizes, 0], strict=True))
    for prefix, leading, names in (
        ("a", [], ["score", "none"]),
        ("b", annot.columns[:4], ["genic", "base", "promoter"]),
    ):
        own = {f"{name}L2": scores[f"{name}L2"] for name in names}
        write_scores(tmp_path / prefix, scores[:, :3], own, [m[name] for name in names])
        annot.select(*leading, *names).write_csv(tmp_path / f"{prefix}.annot", separator="\t")
    flags = ("--w-ld-chr", "plain.", "--overlap-annot", "--frqfile", tmp_path / "panel")
    ldsc("--h2", FIRST, "--ref-ld", f"{tmp_path}/a,{tmp_path}/b", *flags)
    ours, theirs = table(tmp_path / "out.results"), table("h2_partitioned.results")
    assert ours["Category"].to_list() == ["scoreL2_0", "genicL2_1", "baseL2_1", "promoterL2_1"]
    np.testing.assert_allclose(ours[:, 1:], theirs[[3, 1, 0, 2], 1:7], 0, 1e-6)


def test_rg_counts_the_snps_that_the_weights_lack(run, simulated):
    flags = "--rg t.sumstats,t.sumstats --ref-ld-chr two. --w-ld-chr w. --no-check-alleles"
    log = run(*flags.split(), program="ldsc.py").stdout
    assert "After merging with reference panel LD, 2000 SNPs remain." in log
    assert "After merging with regression SNP LD, 1800 SNPs remain." in log
    assert re.search(r"Genetic Correlation: (1\.|1\.000\d|0\.999\d) ", log)


def test_scores_that_are_collinear_but_for_rounding(run, simulated):
    snps, rng = table("b.1.l2.ldscore")[:, :3], np.random.default_rng(3)
    base, one, other = rng.gamma(2, 3, (3, 1000))
    flags = "--h2 t.sumstats --ref-ld c --w-ld w.1 --n-blocks 20"
    for apart, status in ((0.01, 0), (0, 1)):
        two = 2 * one + base + rng.normal(0, apart, 1000)
        scores = {"baseL2": base, "otherL2": other, "oneL2": one, "twoL2": two}
        write_scores("c", snps, {name: x.round(3) for name, x in scores.items()}, [9, 3, 2, 13])
        error = run(*flags.split(), program="ldsc.py", status=status).stderr
        assert "--terms" not in error
    assert "told apart: baseL2_0, oneL2_0, twoL2_0." in error


def test_a_chromosome_that_lacks_an_annotation_or_its_scores(run, simulated, tmp_path):
    flags = "--h2 t.sumstats --ref-ld-chr two. --w-ld-chr w."
    scores = table("two.2.l2.ldscore")
    write_scores("two.2", scores[:, :3], {"baseL2": scores["baseL2"]}, [9000])
    error = run(*flags.split(), program="ldsc.py", status=1).stderr
    assert re.search(r"two\.2\.l2\.ldscore .* differ in aL2\.", error)
    (tmp_path / "two.2.l2.ldscore").unlink()
    assert "chromosome 2 are missing" in run(*flags.split(), program="ldsc.py", status=1).stderr


def test_annotations_that_do_not_sum_to_m_are_refused(run, simulated, tmp_path):
    (tmp_path / "two.1.annot").write_text("a\tbase\n" + "1\t1\n0\t1\n" * 500)
    flags = "--h2 t.sumstats --ref-ld two.1 --w-ld w.1 --overlap-annot --not-M-5-50"
    assert "do not sum to M" in run(*flags.split(), program="ldsc.py", status=1).stderr
    assert "Total Observed" not in (tmp_path / "ldsc.log").read_text()


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--h2 raw.txt", "raw.txt has no column Z, N. Convert the GWAS with munge_sumstats.py"),
        ("--rg t.sumstats,t.sumstats", "t.sumstats has no column A1, A2"),
        ("--rg t.sumstats,t.sumstats,raw.txt --no-check-alleles", "raw.txt has no column Z"),
        ("--h2 t.sumstats --two-step 30", "Leave it out."),
        ("--h2 t.sumstats --n-blocks 3 --intercept-h2 N1", "--intercept-h2 must be"),
    ],
)
def test_advice_names_only_the_scripts_flags(run, simulated, tmp_path, flags, advice):
    (tmp_path / "raw.txt").write_text("SNP P\nrs1 0.5\n")
    scores = ("--ref-ld-chr", "two.", "--w-ld-chr", "w.")
    error = run(*flags.split(), *scores, program="ldsc.py", status=1).stderr
    assert advice in error
    assert not re.search(r"--(column|terms|blocks|n|weights)(?![\w-])", error)


@pytest.mark.parametrize(("flags", "cutoff"), [("", "30"), ("--two-step 99999", "99999.0")])
def test_the_two_step_cutoff_is_written_as_ldsc_writes_it(run, simulated, flags, cutoff):
    call = f"--h2 t.sumstats --ref-ld-chr b.@ --w-ld-chr w. --n-blocks 20 {flags}"
    log = run(*call.split(), program="ldsc.py").stdout
    assert f"Using two-step estimator with cutoff at {cutoff}." in log.splitlines()
