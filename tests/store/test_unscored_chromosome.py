import polars as pl
import pytest

import ldscope


@pytest.mark.parametrize("layout", ["ldsc", "ldspec"])
def test_a_chromosome_without_scored_snps_survives_export(reference, tmp_path, layout):
    lines = (reference / "inputs" / "panel.2.bim").read_text().splitlines()
    (tmp_path / "ids").write_text("".join(line.split()[1] + "\n" for line in lines))
    ldscope.score(
        reference / "inputs" / "panel.@.bed",
        out=tmp_path / "s",
        model=["base"],
        window="100kb",
        regression_snps=tmp_path / "ids",
        convention="ldspec" if layout == "ldspec" else "standard",
    )
    ldscope.export(tmp_path / "s", out=tmp_path / "e" / "x", format=layout)
    ldscope.import_scores(tmp_path / "e" / "x", out=tmp_path / "i")
    h2 = []
    for number, scores in enumerate(["s", "e/x", "i"]):
        out = tmp_path / f"fit{number}"
        ldscope.h2(reference / "ldsc" / "first.sumstats.gz", scores=tmp_path / scores, out=out)
        h2.append(pl.read_csv(out / "summary.tsv", separator="\t")["h2_all"][0])
    assert h2[1:] == pytest.approx([h2[0]] * 2, rel=1e-5)
