import gzip
from functools import partial

import numpy as np
import polars as pl
import pytest
from ldsc_logs import assert_same_log

from ldscope import InputError
from ldscope.scoring.as_ldsc import ld_scores

SIX_PEOPLE = np.array(
    [[0, 0, 1, 1, 2, 0], [0, 1, 1, 1, 2, 0], [2, 1, 1, 0, 0, 1], [1, 0, 0, 0, 1, 0]]
)


def write_panel(prefix, calls, positions):
    """`calls` is (SNPs, people), with -1 for a missing one."""
    codes = np.pad(np.array([3, 2, 0, 1], np.uint8)[calls], ((0, 0), (0, -calls.shape[1] % 4)))
    packed = sum(codes[:, i::4] << 2 * i for i in range(4))
    prefix.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    rows = (f"1 rs{i} 0 {bp} A G\n" for i, bp in enumerate(positions))
    prefix.with_suffix(".bim").write_text("".join(rows))
    people = (f"f{i} p{i} 0 0 0 -9\n" for i in range(calls.shape[1]))
    prefix.with_suffix(".fam").write_text("".join(people))
    return str(prefix)


def naive(calls, positions, reach, chunk, annotations):
    """ldsc's scores, with its window rule spelled out pair by pair."""
    x = np.where(calls < 0, np.nan, calls)
    r2 = np.corrcoef(np.where(calls < 0, np.nanmean(x, axis=1, keepdims=True), x)) ** 2
    left = np.searchsorted(positions, positions - reach)
    first_block = -(-np.argmax(left > 0) // chunk) * chunk
    counts = np.eye(len(calls), dtype=bool)
    for j in range(len(calls)):
        s = j // chunk * chunk
        counts[j, 0 if j < first_block else s - chunk * -(-(s - left[s]) // chunk) : j] = True
    return ((r2 - (1 - r2) / (calls.shape[1] - 2)) * (counts | counts.T)) @ annotations


def maf_of(calls):
    called = calls >= 0
    total, alleles = (calls * called).sum(axis=1), 2 * called.sum(axis=1)
    return np.minimum(total, alleles - total) / alleles


def table(path):
    return pl.read_csv(path, separator="\t")


@pytest.fixture
def ldsc(run):
    return partial(run, program="ldsc.py")


@pytest.fixture
def panel(tmp_path):
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, rng.uniform(0.04, 0.5, (700, 1)), (700, 90))
    calls[1::2] = np.where(rng.random((350, 90)) < 0.7, calls[::2], calls[1::2])
    calls[rng.random(calls.shape) < 0.02] = -1
    calls[5], calls[9] = 0, 1
    positions = np.sort(rng.integers(1, 100_000, 700))
    return write_panel(tmp_path / "panel", calls, positions), calls, positions


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("kb1000", "--ld-wind-kb 1000 --chunk-size 1"),
        ("cm1", "--ld-wind-cm 1 --chunk 1"),
        ("annot4", "--ld-wind-kb 1000 --chunk-size 1 --annot annot4.annot.gz"),
        ("kb1000_chunk50", "--ld-wind-kb 1000"),
    ],
)
def test_files_and_log_are_ldscs(ldsc, shared, tmp_path, monkeypatch, name, flags):
    monkeypatch.chdir(folder := shared / "reference/real-chr22")
    ldsc("--l2", "--bfile", "1000G_eur_chr22", "--out", tmp_path / name, *flags.split())
    ours, theirs = (f"{place}/{name}" for place in (tmp_path, folder / "expected"))
    with gzip.open(f"{ours}.l2.ldscore.gz") as one, gzip.open(f"{theirs}.l2.ldscore.gz") as two:
        assert one.readlines() == two.readlines()
    for end in (".l2.M", ".l2.M_5_50"):
        np.testing.assert_allclose(np.loadtxt(ours + end), np.loadtxt(theirs + end), 1e-12)
    assert_same_log(tmp_path / f"{name}.log", folder / f"expected/{name}.log")


def test_dense_panel_with_a_maf_filter(shared):
    folder = shared / "reference/dense-ancestral"
    panel, snps = str(next(folder.glob("*.vcf.gz"))), str(folder / "expected/ancestral.tsv.gz")
    result = ld_scores(panel, (10, "kb"), chunk_size=1, maf=0.01, extract=snps)
    expected = table(folder / "expected/kb10_maf01.float64.l2.ldscore.gz")
    np.testing.assert_allclose(result.scores[0], expected["L2"], 0, 1e-9)
    assert (result.m, result.m_common) == ([741], [437])


@pytest.mark.parametrize(
    ("chunk", "expected"),
    [
        (1, [1.691176, 2.172145, 1.267734, 0.786765]),
        (2, [2.036765, 1.958910, 1.738322, 0.448529]),
        (50, [2.036765, 1.958910, 1.738322, 0.448529]),
    ],
)
def test_chunks_widen_the_window(tmp_path, chunk, expected):
    prefix = write_panel(tmp_path / "six", SIX_PEOPLE, [1, 2, 3, 4])
    scores = ld_scores(prefix, (1, "SNPs"), chunk_size=chunk).scores
    np.testing.assert_allclose(scores[0], expected, 0, 1e-6)


def test_subsets_and_frequency_weights(ldsc, panel, tmp_path):
    prefix, calls, positions = panel
    (tmp_path / "keep").write_text("".join(f"p{i}\n" for i in range(10, 90)))
    (tmp_path / "extract").write_text("".join(f"rs{i}\n" for i in range(700) if i % 7))
    (tmp_path / "print").write_text("".join(f"rs{i}\n" for i in range(0, 700, 3)))
    ldsc(
        *("--l2", "--bfile", prefix, "--ld-wind-kb", 9, "--chunk-size", 7, "--maf", 0.06),
        *("--keep", tmp_path / "keep", "--extract", tmp_path / "extract", "--pq-exp", 0.5),
        *("--print-snps", tmp_path / "print", "--out", tmp_path / "out"),
    )
    p = maf_of(calls[:, 10:])
    used = np.array([i for i in range(700) if i % 7 and p[i] > 0.06 and i != 9])
    weights = np.sqrt(p * (1 - p))[used]
    expected = naive(calls[used, 10:], positions[used], 9000, 7, weights)
    scores = table(tmp_path / "out.l2.ldscore.gz")
    assert scores["SNP"].to_list() == [f"rs{i}" for i in used if i % 3 == 0]
    np.testing.assert_allclose(scores["L2_S0.5"], expected[used % 3 == 0], 0, 5.01e-4)
    assert np.loadtxt(tmp_path / "out.l2.M") == pytest.approx(weights.sum())


def test_bins_and_their_thin_annotation(ldsc, panel, tmp_path):
    prefix, calls, _ = panel
    a, b = np.arange(700) % 5 - 2, np.arange(700) % 2
    for name, values in (("a", a), ("b", b)):
        (tmp_path / name).write_text("".join(f"rs{i} {x}\n" for i, x in enumerate(values)))
    common = ("--l2", "--bfile", prefix, "--ld-wind-snps", 60)
    ldsc(
        *(*common, "--cts-bin", f"{tmp_path}/a,{tmp_path}/b", "--cts-breaks", "N1,1x0"),
        *("--cts-names", "A,B", "--out", tmp_path / "bins"),
    )
    bins = {
        f"A_{one}_B_{two}": in_a & in_b
        for one, in_a in (
            ("min_-1.0", a <= -1),
            ("-1.0_1.0", (a > -1) & (a <= 1)),
            ("1.0_max", a > 1),
        )
        for two, in_b in (("min_0.0", b <= 0), ("0.0_max", b > 0))
    }
    used = np.delete(np.arange(700), [5, 9])
    matrix = np.column_stack([*bins.values()])[used]
    scores = table(tmp_path / "bins.l2.ldscore.gz").drop("CHR", "SNP", "BP")
    assert scores.columns == [f"{name}L2" for name in bins]
    np.testing.assert_allclose(
        scores, naive(calls[used], np.arange(698), 60, 50, matrix), 0, 5.01e-4
    )
    assert (table(tmp_path / "bins.annot.gz").select(*bins).to_numpy() == matrix).all()

    pl.DataFrame(bins).cast(pl.Int8).write_csv(tmp_path / "thin.annot", separator="\t")
    ldsc(*common, "--annot", tmp_path / "thin.annot", "--thin-annot", "--out", tmp_path / "thin")
    assert table(tmp_path / "thin.l2.ldscore.gz").drop("CHR", "SNP", "BP").equals(scores)


def test_a_whole_chromosome_needs_consent(ldsc, panel, tmp_path):
    flags = ("--l2", "--bfile", panel[0], "--ld-wind-kb", 1000, "--out", tmp_path / "out")
    assert "--yes-really" in ldsc(*flags, status=1).stderr
    assert [file.name for file in tmp_path.glob("*out*")] == ["out.log"]
    six = write_panel(tmp_path / "six", SIX_PEOPLE, [1, 2, 3, 4])
    scores = ld_scores(six, (1, "kb"), chunk_size=1, whole_chromosome=True).scores
    np.testing.assert_allclose(scores[0], [2.036765, 1.958910, 1.738322, 0.448529], 0, 1e-6)


def test_no_consent_makes_up_for_a_map(ldsc, panel, tmp_path):
    flags = ("--l2", "--bfile", panel[0], "--ld-wind-cm", 1, "--yes-really")
    error = ldsc(*flags, "--out", tmp_path / "out", status=1).stderr
    assert "needs a genetic map" in error
    assert "--ld-wind-kb" in error
    assert "--window" not in error


def test_an_annotation_must_follow_the_bim(panel, tmp_path):
    rows = "".join(f"1 {i} rs{699 - i} 0 1\n" for i in range(700))
    (tmp_path / "a.annot").write_text("CHR BP SNP CM a\n" + rows)
    with pytest.raises(InputError, match=r"rs699 where the \.bim has rs0"):
        ld_scores(panel[0], (1, "kb"), annot=str(tmp_path / "a.annot"))


def test_make_annot_on_real_intervals(run, shared, tmp_path):
    folder = shared / "reference/real-chr22"
    run(
        *(
            "--bed-file",
            folder / "intervals_genic.bed",
            "--bimfile",
            folder / "1000G_eur_chr22.bim",
        ),
        *("--annot-file", tmp_path / "a.annot.gz"),
        program="make_annot.py",
    )
    ours = table(tmp_path / "a.annot.gz")
    assert ours.columns == ["ANNOT"]
    assert ours["ANNOT"].equals(table(folder / "annot4.annot.gz")["genic"])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--bed-file x.bed", [0, 1, 1, 1, 1, 0, 0]),
        ("--bed-file x.bed --nomerge", [0, 1, 2, 2, 1, 0, 0]),
        ("--gene-set-file genes --windowsize 4", [0, 1, 1, 1, 0, 0, 0]),
    ],
)
def test_make_annot_has_one_row_for_each_snp(run, tmp_path, monkeypatch, flags, expected):
    monkeypatch.chdir(tmp_path)
    places = [(1, 10), (1, 11), (1, 20), (1, 20), (1, 21), (1, 31), (2, 20)]
    (tmp_path / "x.bim").write_text("".join(f"{c} rs{bp} 0 {bp} A G\n" for c, bp in places))
    (tmp_path / "x.bed").write_text("chr1\t10\t20\nchr1\t15\t30\n")
    (tmp_path / "ENSG_coord.txt").write_text("GENE CHR START END\ng1 1 15 16\ng2 2 1 99\n")
    (tmp_path / "genes").write_text("g1\n")
    run(*flags.split(), "--bimfile", "x.bim", "--annot-file", "x.annot", program="make_annot.py")
    assert table(tmp_path / "x.annot")["ANNOT"].to_list() == expected


def test_make_annot_refuses_mostly_unknown_genes(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.bim").write_text("1 rs1 0 10 A G\n")
    (tmp_path / "ENSG_coord.txt").write_text("GENE CHR START END\ng1 1 5 16\ng2 2 1 99\n")
    (tmp_path / "genes").write_text("g1\nother\nanother\n")
    flags = "--gene-set-file genes --windowsize 0 --bimfile x.bim --annot-file x.annot"
    error = run(*flags.split(), program="make_annot.py", status=1).stderr
    assert "2 of the 3 genes" in error
    assert "most_unmatched" not in error
