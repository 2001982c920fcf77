import polars as pl
import pytest

from ldscope.formats.spellings import find_chromosome
from ldscope.model.annotations import AnnotFile
from ldscope.model.chromosome import Chromosome, Genome


@pytest.mark.parametrize("name", ["X", "23"])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_dots_match_variants_named_for_their_place(tmp_path, name, order):
    ids = ["X:5:A:C", "rs1", "X:9:G:T"]
    snps = pl.LazyFrame({"SNP": ids, "BP": [5, 7, 9], "listed_row": [0, 1, 2]})
    genome = Genome((Chromosome("X", snps, snps.select("SNP"), 3, 3),), {"X": 0}, 3)
    rows = [f"{name} 5 . 2\n", f"{name} 7 rs1 3\n", f"{name} 9 . 4\n"]
    (file := tmp_path / "a.annot").write_text("CHR BP SNP a\n" + "".join(rows[i] for i in order))
    (values,) = AnnotFile(str(file)).evaluate(genome)
    assert values["a"].to_list() == [2, 3, 4]


def test_23_is_x_only_with_22_autosomes():
    assert find_chromosome("X", ["22", "23", "24"], ["22", "X"]) == "23"
    assert find_chromosome("X", ["23", "27"], ["X"]) is None
    assert find_chromosome("23", ["X"], ["23", "X"]) is None
