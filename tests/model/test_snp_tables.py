"""Tables of values, labels and pairs, joined to a panel."""

import polars as pl

from ldscope.formats.snp_table import read_pair_table, read_snp_table
from ldscope.model import pairs
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.snp_tables import LabelTable, SnpTable
from ldscope.model.window import interaction_windows


def genome(*id_lists):
    chromosomes = []
    for number, ids in enumerate(id_lists, 1):
        snps = pl.LazyFrame({"SNP": ids, "BP": range(1, len(ids) + 1)})
        chromosomes.append(
            Chromosome(str(number), snps, snps.select("SNP", "BP"), len(ids), len(ids))
        )
    return Genome(tuple(chromosomes), {}, sum(map(len, id_lists)))


def test_a_dot_alone_names_no_snp(tmp_path):
    panel = genome([".", "rs1", "."])
    (file := tmp_path / "t.tsv").write_text("SNP\tx\nrs1\t2\n.\t3\n")
    (values,) = SnpTable(str(file)).evaluate(panel)
    assert values["x"].to_list() == [0, 2, 0]
    (labels,) = LabelTable(str(file), ("x",)).labels(panel)
    assert labels.rows() == [(1, "2")]


def test_columns_keep_their_own_values(tmp_path):
    (file := tmp_path / "t.tsv").write_text("SNP CD4- CD4_ y\nrs1 1 2 3\n")
    assert read_snp_table(file).values.to_dicts() == [{"CD4-": 1, "CD4_": 2, "y": 3}]
    assert read_snp_table(file, ["Y", "y", "CD4_"]).values.to_dicts() == [{"y": 3, "CD4_": 2}]


def test_a_genome_wide_table_of_pairs_is_read_once(tmp_path, monkeypatch):
    (file := tmp_path / "p.tsv").write_text("SNP1 SNP2\na c\ne d\n")
    reads = []
    monkeypatch.setattr(pairs, "read_pair_table", lambda p: reads.append(p) or read_pair_table(p))
    found = pairs.PairFile(str(file)).pairs(genome(["a", "b", "c"], ["d", "e"], ["f"]))
    assert [list(zip(*one.unpack()[1:], strict=True)) for one in found] == [[(0, 2)], [(0, 1)], []]
    assert reads == [file]


def test_a_windows_label_reads_back():
    labels = interaction_windows(["0.00001cM"])
    assert interaction_windows(labels) == labels == ("1e-05cM",)
