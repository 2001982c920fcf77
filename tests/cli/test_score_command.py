"""`score`, `export` and `inspect` as a user meets them, with good and bad input."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed, write_pgen

import ldscope
from ldscope import InputError


@pytest.fixture
def panel():
    return random_panel(5, n_people=90, n_snps=200, missing=0.02)


@pytest.fixture
def bed(panel, tmp_path):
    return write_bed(tmp_path / "panel", panel)


def edit_lines(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_score_export_and_inspect(run, panel, bed, tmp_path):
    run("score", bed, "--out", tmp_path / "store", "--derived", "minor", "--threads", 1)
    run("export", tmp_path / "store", "--out", tmp_path / "scores.tsv.gz")
    table, twin = (
        pl.read_csv(tmp_path / "scores.tsv.gz", separator="\t"),
        Naive(panel, derived="minor"),
    )
    inside = twin.window(5_000_000, "bp")

    assert table.columns[:7] == ["CHR", "SNP", "BP", "A1", "A2", "MAF", "ld:base"]
    assert_scores_close(table["MAF"], twin.maf)
    assert_scores_close(table["ld:base"], twin.ld(1, inside))
    assert_scores_close(table["int:50"], twin.interaction(50))
    for name, pairs in twin.proximity().items():
        assert_scores_close(table[f"dld:{name}"], twin.dld(pairs, inside))
    major_a = np.where(panel.calls < 0, 1, panel.calls)[twin.kept].mean(axis=1) > 1
    assert table["A1"].to_list() == np.where(major_a, "G", "A").tolist()
    assert f"90 individuals, {len(twin.kept)} SNPs" in run("inspect", tmp_path / "store").stdout


def test_defaults_follow_the_panel_and_the_model(panel, bed, tmp_path):
    plain = ldscope.score(bed, tmp_path / "a").manifest
    assert (plain.window, len(plain.snp_terms), plain.pair_terms) == ("1cM", 16, ())
    assert plain.interaction_windows == (5, 10, 25, 50)
    assert ldscope.score(bed, tmp_path / "b", derived="alt").manifest.window == "5Mb"
    panel.cm = None
    assert (
        ldscope.score(write_bed(tmp_path / "flat", panel), tmp_path / "c").manifest.window == "1Mb"
    )


def test_one_file_equals_a_file_a_chromosome(tmp_path):
    panels = [random_panel(i, 150, 300, chromosome=name) for i, name in enumerate(["2", "10", "X"])]
    for panel in panels:
        write_pgen(tmp_path / f"part{panel.chromosome}", panel)
    joined = ldscope.score(write_bed(tmp_path / "all", *panels), tmp_path / "a", derived="alt")
    split = ldscope.score(tmp_path / "part@", tmp_path / "b", derived="alt")
    assert all_scores(joined).equals(all_scores(split))

    snps = pl.concat(joined.snps(shard) for shard in joined.manifest.shards)
    bins = snps.select(f"annot:mbin{i}_common" for i in range(10)).to_numpy()
    assert (bins.sum(axis=1) == (snps["MAF"].to_numpy() >= 0.05)).all()
    assert bins.sum(axis=0) == pytest.approx(np.full(10, bins.sum() / 10), rel=0.2)
    assert np.all(np.diff(bins.argmax(axis=1)[snps["MAF"].arg_sort()]) >= 0)


def test_regression_snps_keep_their_scores_and_weight_each_other(panel, bed, tmp_path):
    (tmp_path / "list").write_text("\n".join(panel.ids[::3]))
    store = ldscope.score(bed, tmp_path / "s", model="base", regression_snps=tmp_path / "list")
    twin = Naive(panel)
    listed, inside = twin.kept % 3 == 0, twin.window(1, "cM")
    assert_scores_close(all_scores(store)["ld:base"], twin.ld(1, inside)[listed])
    assert_scores_close(all_scores(store)["weight_ld"], twin.ld(listed, inside)[listed])


@pytest.mark.parametrize("form", ["shuffled", "thin", "two rows short", "odd names"])
def test_annotations_reach_their_own_snps(panel, bed, tmp_path, form):
    values, twin = np.linspace(-1, 2, 200) ** 3, Naive(panel)
    name = "^a.*$" if form == "odd names" else "a"
    file = write_annot(tmp_path / "[x].annot", panel, {"every": 1, name: values})
    if form == "shuffled":
        edit_lines(file, lambda lines: [lines[0], "1\t9\tother\t0\t1\t7\n", *lines[:0:-1]])
    elif form == "thin":
        edit_lines(file, lambda lines: [line.split("\t", 4)[4] for line in lines])
    elif form == "two rows short":
        edit_lines(file, lambda lines: lines[:-2])
        values[-2:] = 0
    store = ldscope.score(bed, tmp_path / "store", annot=file)
    assert [(t.name, t.alias) for t in store.manifest.snp_terms] == [
        ("base", "every"),
        (name, None),
    ]
    table = pl.read_csv(ldscope.export(store, tmp_path / "t.tsv"), separator="\t")
    assert_scores_close(
        table.get_column(f"ld:{name}"), twin.ld(values[twin.kept], twin.window(1, "cM"))
    )


def cut_short(bed, panel):
    bed.write_bytes(bed.read_bytes()[:-7])


def shorter_bim(bed, panel):
    edit_lines(bed.with_suffix(".bim"), lambda lines: lines[1:])


def unsorted(bed, panel):
    edit_lines(bed.with_suffix(".bim"), lambda lines: lines[100:] + lines[:100])


def split_chromosome(bed, panel):
    edit_lines(bed.with_suffix(".bim"), lambda ls: [*ls[:50], "2" + ls[50][1:], *ls[51:]])


def no_fam(bed, panel):
    bed.with_suffix(".fam").unlink()


def intervals(bed, panel):
    bed.write_text("chr1\t10\t20\n")


def no_map(bed, panel):
    panel.cm = None
    write_bed(bed.with_suffix(""), panel)
    return ["--window", "1cM"]


def falling_map(bed, panel):
    panel.cm = panel.cm[::-1]
    write_bed(bed.with_suffix(""), panel)


def all_constant(bed, panel):
    panel.calls[:] = 1
    write_bed(bed.with_suffix(""), panel)


def other_snps(bed, panel):
    file = write_annot(bed.with_suffix(".annot"), panel, {"a": np.arange(200)})
    file.write_text(file.read_text().replace("rs", "ss"))
    return ["--annot", file]


def other_pairs(bed, panel):
    file = bed.with_suffix(".pannot_mat.npz")
    scipy.sparse.save_npz(file, scipy.sparse.csr_matrix(~np.eye(9, dtype=bool)))
    return ["--pair-annot", file, "--derived", "alt"]


@pytest.mark.parametrize(
    ("spoil", "cause", "remedy"),
    [
        (cut_short, "truncated", "Copy"),
        (shorter_bim, "does not match", "plink"),
        (unsorted, "not sorted", "Sort it"),
        (split_chromosome, "starts again", "Sort it"),
        (no_fam, "panel.fam", "Put"),
        (intervals, "not a variant-major", "plink"),
        (no_map, "genetic map", "--genetic-map"),
        (falling_map, "cM falls", "--window 1Mb"),
        (all_constant, "200 are constant", "Check"),
        (other_snps, "other SNPs", "Make it"),
        (other_pairs, "other SNPs", "Give"),
        (lambda *_: ["--model", "proximity"], "derived allele", "--derived"),
        (lambda *_: ["--window", "500"], "window", "500kb"),
        (lambda *_: ["--model", "baseline"], "no model", "base"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(run, panel, bed, tmp_path, spoil, cause, remedy):
    options = spoil(bed, panel) or []
    message = run("score", bed, "--out", tmp_path / "store", *options, status=1).stderr
    assert cause in message
    assert remedy in message
    assert not (tmp_path / "store").exists()


def test_a_cut_short_pgen_is_refused(panel, tmp_path):
    pgen = write_pgen(tmp_path / "panel", panel)
    pgen.write_bytes(pgen.read_bytes()[:-40])
    with pytest.raises(InputError, match="truncated"):
        ldscope.score(pgen, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_an_at_sign_in_a_folder_name_is_no_chromosome(panel, tmp_path):
    folder = tmp_path / "name@site [1]"
    (folder / "chr1").mkdir(parents=True)
    write_bed(folder / "chr1" / "part1", panel)
    store = ldscope.score(folder / "chr@" / "part@.bed", folder / "store")
    assert store.manifest.n_snps == len(Naive(panel).kept)


@pytest.mark.parametrize("shared_id", [".", "rs_twice"])
def test_a_snp_does_not_take_the_annotation_of_its_namesake(panel, bed, tmp_path, shared_id):
    twin, values = Naive(panel), np.arange(2.0, 202)
    file = write_annot(tmp_path / "a.annot", panel, {"a": values})
    listed, absent = twin.kept[[3, 90]]
    edit_lines(file, lambda lines: lines[: absent + 1] + lines[absent + 2 :])
    for path in (file, bed.with_suffix(".bim")):
        for snp in (listed, absent):
            path.write_text(path.read_text().replace(f"{panel.ids[snp]}\t", f"{shared_id}\t"))
    values[absent] = 0
    store = ldscope.score(bed, tmp_path / "store", annot=file)
    assert_scores_close(all_scores(store)["ld:a"], twin.ld(values[twin.kept], twin.window(1, "cM")))
