import polars as pl
import pytest
from matching import match, read_trait

import ldscope
from ldscope.errors import InputError
from ldscope.formats.plink_text import read_variants


def check(case, out, truth):
    both = pl.read_csv(out, separator="\t").join(truth, on="SNP", suffix="_true")
    assert both["SNP"].is_unique().all()
    assert (both["A1"] == both["A1_true"]).all(), case
    assert (both["Z"] - both["Z_true"]).abs().max() <= case["z_tolerance"], case
    assert (both["N"] == both["N_true"]).all(), case
    pair = both["A1"] + both["A2"]
    plain = (pair.str.len_chars() == 2) & ~pair.is_in(["AT", "TA", "CG", "GC"])
    assert plain.sum() == int(case["expect"].partition(":")[2] or 188), case


def test_every_reference_dialect(shared, tmp_path):
    folder, out, bare = shared / "sumstats-dialects", tmp_path / "a.gz", tmp_path / "b.gz"
    truth, panel = pl.read_csv(folder / "truth.tsv", separator="\t"), folder / "panel.bim"
    for case in pl.read_csv(folder / "cases.tsv", separator="\t").iter_rows(named=True):
        path, n = folder / "files" / case["file"], 50_000 if case["options"] else None
        if case["expect"].startswith("error"):
            word = "(?i)(?<![_/])" + case["expect"].partition(":")[2]
            with pytest.raises(InputError, match=word):
                ldscope.munge(path, out, panel=panel, n=n)
            with pytest.raises(InputError, match=word):
                match(read_trait(path, n=n), read_variants(panel))
            continue
        result = ldscope.munge(path, out, panel=panel, n=n)
        assert result.n_read == result.n_snps + sum(result.losses.values()), case
        check(case, out, truth)
        ldscope.munge(path, bare, n=n)
        ldscope.munge(bare, out, panel=panel)
        check(case, out, truth)


def test_the_command_names_rows_and_settles_repeats(run, tmp_path):
    gwas, out = tmp_path / "gwas.txt", tmp_path / "out.sumstats.gz"
    gwas.write_text(
        "SNP CHR BP tested A2 Z\n. chr1 5 a g 1.5\nrs2 1 6 A G 2\nrs2 1 6 G A -2\n"
        "rs3 1 7 A G 1\nrs3 1 7 A G 3\nrs3 1 7 T G 4\nrs4 1 8 A T 1\n"
    )
    options = ["--n", 90, "--column", "A1=tested", "--drop-ambiguous"]
    log = run("munge", gwas, "--out", out, *options).stderr
    assert pl.read_csv(out, separator="\t").rows() == [
        ("1:5:G:A", "A", "G", 1.5, 90),
        ("rs3", "T", "G", 4, 90),
        ("rs2", "A", "G", 2, 90),
    ]
    assert "Effect allele: column tested." in log
    assert "2 left out: duplicates that contradict each other" in log
    assert "is an input" in run("munge", gwas, "--out", gwas, *options, status=1).stderr
    assert sorted(tmp_path.iterdir()) == [gwas, out]
