"""Model files and their inputs as users write them, mistakes included."""

import gzip

import polars as pl
import pytest
from panels import random_panel, write_bed

import ldscope
from ldscope.errors import InputError
from ldscope.model.model import load_model

BED = '[[snp]]\nname = "a"\nbed = "a.bed"\n'
GENES = '[[snp]]\nname = "a"\ngenes = "list.txt"\ngtf = "genes.txt"\n'
TABLE = '[[snp]]\nname = "a"\ntable = "t.tsv"\n'
PAIR = '[[pair]]\nname = "p"\n'
FILES = {
    "a.bed": "chr1\t0\t900\n",
    "list.txt": "dl\n",
    "genes.txt": "GENE CHR START END\ndl 1 1 900\nDl 1 901 99999\nAC1.5 1 901 99999\n",
    "t.tsv": "SNP\tx\nrs1_3\t2\n",
}


def score(folder, model, files=(), chromosomes="1"):
    for name, text in (FILES | dict(files) | {"m.toml": model}).items():
        (folder / name).write_text(text)
    panels = [random_panel(1, 60, 40, chromosome=name) for name in chromosomes.split()]
    panel = write_bed(folder / "panel", *panels)
    return ldscope.score(panel, folder / "store", model=folder / "m.toml", derived="alt")


def members(store, name="a"):
    shards = store.manifest.shards
    return [store.snps(shard).filter(pl.col(f"annot:{name}") != 0)["BP"] for shard in shards]


@pytest.mark.parametrize(
    ("model", "files", "message"),
    [
        (BED + "flanks = 5", {}, "Did you mean 'flank'"),
        pytest.param(TABLE + "absent = " + "9" * 400, {}, "must be a number", id="huge"),
        pytest.param(TABLE + "absent = " + "9" * 5000, {}, "not a model file", id="endless"),
        ("[[snps]]", {}, "Did you mean 'snp'"),
        ('[snp]\nname = "a"', {}, "double brackets"),
        ("[[snp]]\nname = a", {}, "TOML.*line 2"),
        (BED + 'include = ["maf"]', {}, "above the first term"),
        ('include = ["proximty"]', {}, "Did you mean 'proximity'"),
        ('include = ["m.toml"]', {}, "includes itself"),
        (BED + "flank = true", {}, "must be a length"),
        (BED + "window = -5", {}, "must be a length"),
        (BED + 'split = ["ld_sign"]', {}, "Choose from: maf"),
        (BED + 'gtf = "genes.txt"', {}, "does not go with"),
        (BED + 'table = "t.tsv"', {}, "exactly one"),
        (BED + "value = 5", {}, "column 5"),
        (BED + BED + "window = 9", {}, "more than one term named a"),
        (BED.replace("a.bed", "b.bed"), {}, "b.bed does not exist"),
        (BED, {"a.bed": "NC_000001.10\t0\t900\n"}, "chromosome names"),
        (PAIR, {}, "`distance`, `same` or both"),
        (PAIR + "distance = 1000", {}, r"\[lower, upper\]"),
        (PAIR + "distance = [9, 9]", {}, r"\[lower, upper\]"),
        (PAIR + 'same = "a.bed"', {}, "column 4"),
        (BED + PAIR + 'distance = [0, 9]\nboth_in = "A"', {}, "Did you mean 'a'"),
        (GENES, {"list.txt": "dl\nDl\n2-Sep\n"}, "dates.*2-Sep"),
        (GENES, {"list.txt": "dl\nDl\n2024-03-01\n45352\n"}, "dates.*2024-03-01, 45352"),
        (GENES, {"list.txt": "dl\nAC1.7\nNO\n"}, "2 of the 3 genes"),
        (TABLE, {"t.tsv": "SNP\tx\n1:55\t2\n"}, "no SNPs in common"),
        (TABLE, {"t.tsv": "SNP\tx\nrs1_3\t2\nrs1_3\t3\n"}, "different values"),
        (TABLE + 'by = "position"', {}, "CHR and BP"),
    ],
)
def test_a_mistake_is_named(tmp_path, model, files, message):
    with pytest.raises(InputError, match=message):
        score(tmp_path, model, files)


def test_an_empty_annotation_and_a_few_unknown_genes_are_warnings(tmp_path, caplog):
    files = {"a.bed": "chr2\t0\t900\n", "list.txt": "dl\nNO\n"}
    store = score(tmp_path, BED.replace('"a"', '"none"') + GENES, files)
    assert "No SNP of the panel is in none" in caplog.text
    assert "1 of the 2 genes" in caplog.text
    assert 0 < members(store)[0].max() <= 900  # dl, and not Dl


def test_a_file_for_each_chromosome_and_x_as_23(tmp_path):
    files = {"c1.bed": "", "c2.bed": "2 0 500\n", "a.bed": "chrX\t0\t900\n"}
    bp = random_panel(1, 60, 40).bp
    store = score(tmp_path, BED.replace("a.bed", "c@.bed"), files, "1 2")
    assert [found.max() for found in members(store)] == [None, bp[bp <= 500].max()]
    (tmp_path / "x").mkdir()
    store = score(tmp_path / "x", BED, files, "1 23")
    assert [found.max() for found in members(store)] == [None, bp[bp <= 900].max()]


def test_alleles_tell_rows_at_one_position_apart(tmp_path):
    bp = random_panel(1, 60, 40).bp[5]
    table = f"#Chrom\tPos\tRef\tAlt\tx\n1\t{bp}\tA\tT\t5\n1\t{bp}\ta\tg\t7\n"
    store = score(tmp_path, TABLE, {"t.tsv": table})
    assert set(store.snps(store.manifest.shards[0])["annot:a"]) == {0, 7}


def test_includes_are_relative_and_count_once(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.bed").write_text(FILES["a.bed"])
    (tmp_path / "sub/inner.toml").write_text('include = "proximity"\n' + BED)
    (tmp_path / "m.toml").write_text('include = ["sub/inner.toml", "proximity", "sub/inner.toml"]')
    model = load_model(tmp_path / "m.toml")
    assert len(model.pair_terms) == 12
    assert [path.name for path in model.paths] == ["inner.toml", "m.toml", "a.bed"]


def test_an_edited_model_does_not_reuse_the_store(tmp_path):
    score(tmp_path, BED + "window = 10")
    with pytest.raises(InputError, match=r"m\.toml|inputs"):
        score(tmp_path, BED + "window = 300")


def test_real_intervals_and_genes_give_the_reference_scores(tmp_path, shared):
    real = shared / "reference/real-chr22"
    gtf = real / "genes_chr22_GRCh37.gtf.gz"
    lines = gzip.decompress(gtf.read_bytes()).decode().splitlines()
    (tmp_path / "list.txt").write_text("\n".join(line.split('"')[1].lower() for line in lines))
    (tmp_path / "m.toml").write_text(f'[[snp]]\nname = "gtf"\ngenes = "list.txt"\ngtf = "{gtf}"')
    store = ldscope.score(
        real / "1000G_eur_chr22.bed",
        tmp_path / "store",
        model=tmp_path / "m.toml",
        annot=[real / "intervals_genic.bed", real / "intervals_tss_5kb.bed"],
        window="1Mb",
    )
    (shard,) = store.manifest.shards
    annot = pl.read_csv(real / "annot4.annot.gz", separator="\t")
    scores = pl.read_csv(real / "expected/annot4.float64.l2.ldscore.gz", separator="\t")
    names = {"gtf": "genic", "intervals_genic": "genic", "intervals_tss_5kb": "tss_5kb"}
    for ours, theirs in names.items():
        assert (store.snps(shard)[f"annot:{ours}"] == (annot[theirs] == 1)).all()
        expected = pytest.approx(scores[f"{theirs}L2"].to_numpy(), rel=1e-6, abs=1e-6)
        assert store.scores(shard)[f"ld:{ours}"].to_numpy() == expected
