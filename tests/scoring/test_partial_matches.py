"""Inputs that match the panel only in part give the right number or a refusal."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from panels import all_scores, random_panel, write_bed

import ldscope
from ldscope import InputError
from ldscope.formats.genotypes import find_genotypes
from ldscope.formats.score_files import find_files
from ldscope.formats.spellings import chromosome_name
from ldscope.model.chromosome import Chromosome, Genome, map_doubt, own_map
from ldscope.model.overlap import require_overlap
from ldscope.sumstats.sources import parts

CONTIGS = ["1", "2", "000001F", "LG3", "NC_0007.1", "scaffold_4"]
BP = 10_000 * np.arange(1, 201)
PANEL = replace(random_panel(1, 40, 200), bp=BP, cm=None)


def lines(path, rows):
    path.write_text("".join(f"{row}\n" for row in rows))
    return path


def score(folder, panel=PANEL, **options):
    options = {"model": "base", "threads": 1} | options
    return ldscope.score(write_bed(folder / "panel", panel), **options)


def test_only_a_chromosomes_number_loses_its_zeros():
    kept = ["000001F", "000010F_pilon", "0012.1", "007|arrow", "0"]
    assert list(map(chromosome_name, kept)) == kept
    assert set(map(chromosome_name, ["01", "chr01", "001", "01.0", "CHR1"])) == {"1"}


def test_at_refuses_to_drop_a_contig_that_no_other_file_holds(tmp_path):
    write_bed(tmp_path / "c.1", random_panel(1, 30, 20, chromosome="1"))
    write_bed(tmp_path / "c.unplaced", random_panel(2, 30, 20, chromosome="scaffold_9"))
    with pytest.raises(InputError, match="not named for chromosome scaffold_9"):
        find_genotypes(tmp_path / "c.@")


def test_at_takes_each_contig_of_a_panel_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    panels = [random_panel(i, 30, 20, chromosome=name) for i, name in enumerate(CONTIGS)]
    files = [write_bed(tmp_path / f"c.{panel.chromosome}", panel) for panel in panels]
    merged = write_bed(tmp_path / "c.all", *panels)
    for name, index in {"chr2": 1, "LG3_old": 3, "raw.1": 0}.items():
        write_bed(tmp_path / f"c.{name}", panels[index])
    lines(tmp_path / "c.peaks.bed", ["1\t0\t9"])
    assert set(find_genotypes(tmp_path / "c.@")) == set(files)
    assert "c.all.bed is skipped" in caplog.text
    for name in CONTIGS:
        lines(tmp_path / f"a.{name}.bed", [f"{name}\t0\t500"])
    split, whole = (
        all_scores(ldscope.score(path, annot=tmp_path / "a.@.bed", window="1kb")).sort("SNP")
        for path in (tmp_path / "c.@.bed", merged)
    )
    assert split.equals(whole)


@pytest.mark.parametrize("columns", [["SNP", "Z"], ["CHR", "SNP", "Z"]])
@pytest.mark.parametrize("contigs", [CONTIGS, ["LG1", "LG10", "LG2"]])
def test_at_takes_each_contig_of_a_gwas_once(tmp_path, columns, contigs):
    rows = pl.DataFrame({"CHR": np.repeat(contigs, 5)}).with_row_index("Z")
    rows = rows.with_columns(SNP=pl.format("rs{}", "Z"))
    tables = {name: rows.filter(CHR=name) for name in contigs}
    others = {"merged": rows.reverse(), f"{contigs[-1]}_old": tables[contigs[-1]].head(3)}
    for name, table in (tables | others).items():
        table.select(columns).write_csv(tmp_path / f"g.{name}.csv")
    found = {part.label for part in parts(tmp_path / "g.@.csv", None)}
    assert found == {str(tmp_path / f"g.{name}.csv") for name in contigs}


@pytest.mark.parametrize("spec", ["", "/", "/@"])
def test_published_scores_have_each_contig_once(tmp_path, spec):
    for name, held in (dict(zip(CONTIGS, CONTIGS, strict=True)) | {"2_old": "2"}).items():
        lines(tmp_path / f"{name}.l2.ldscore", ["CHR SNP BP L2", f"{held} rs1 1 2.5"])
    files = find_files(f"{tmp_path}{spec}", ".l2.ldscore")
    assert files == {name: tmp_path / f"{name}.l2.ldscore" for name in CONTIGS}
    lines(tmp_path / "baseline.3.l2.ldscore", ["CHR SNP BP L2", "3 rs1 1 2.5"])
    assert find_files(f"{tmp_path}/", ".l2.ldscore") == files


@pytest.mark.parametrize(
    ("panel_mb", "map_mb", "map_cm", "doubt"),
    [
        ((0, 250), (0.1, 249), (0, 280), None),
        ((0, 250), (0, 235), (0, 270), "cut short"),
        ((0, 4), (2, 4), (0, 2), "cut short"),
        ((0, 4), (0, 3.8), (0, 4), None),
        ((0, 250), (0, 250), (0, 2.8), "Morgans"),
        ((0, 30), (0, 30), (0, 1.2), "Morgans"),  # Arabidopsis
        ((0, 800), (0, 800), (0, 150), None),  # wheat
        ((0, 1800), (0, 1800), (0, 80), None),  # a conifer
        ((0, 1.5), (0, 1.5), (0, 500), None),  # yeast
        ((58, 62), (58, 62), (80, 80.1), None),  # a centromere
        ((0, 4), (0, 4), (0, 4e6), "not to be in cM"),
    ],
)
def test_maps_of_other_species_pass_and_wrong_ones_do_not(panel_mb, map_mb, map_cm, doubt):
    bp = np.linspace(*panel_mb, 20_000) * 1e6
    points = 1e6 * np.array(map_mb), np.array(map_cm)
    for given in (points, own_map(bp, np.interp(bp, *points))):
        found = map_doubt(bp, given)
        assert doubt in found if doubt else found is None


@pytest.mark.parametrize("in_panel", [False, True])
@pytest.mark.parametrize(("end", "cm", "doubt"), [(5e5, 0.5, "cut short"), (2e6, 0.02, "Morgans")])
def test_a_doubtful_map_stops_only_what_needs_it(tmp_path, in_panel, end, cm, doubt):
    file = lines(tmp_path / "map", ["pos cM", "0 0", f"{end:.0f} {cm}"])
    mapped = replace(PANEL, cm=np.interp(BP, [0, end], [0, cm]))
    given = {"panel": mapped} if in_panel else {"genetic_map": file}
    model = lines(tmp_path / "m.toml", ["[[snp]]", 'name = "r"', 'panel = "recombination"'])
    for options in ({}, {"model": model, "window": "1Mb"}):
        with pytest.raises(InputError, match=f"{doubt}.*--trust-map"):
            score(tmp_path, **given, **options)
    assert score(tmp_path, **given, trust_map=True).manifest.window == "1cM"
    assert score(tmp_path, **given, window="1Mb").manifest.window == "1Mb"


def chromosome(name, ids):
    snps = pl.LazyFrame({"SNP": ids, "BP": 100 * np.arange(1, len(ids) + 1)})
    return Chromosome(name, snps, snps, len(ids), len(ids))


RS = [f"rs{i}" for i in range(44_000)]
PLACES = [f"1:{100 * i}" for i in range(1, 2001)]
EVERYWHERE = [f"{c}:{2000 * i}" for c in range(1, 23) for i in range(1, 100)]
GENOME = [chromosome(str(c + 1), RS[100 * c : 100 * c + 100]) for c in range(22)]


@pytest.mark.parametrize(
    ("listed", "panel"),
    [
        (RS[::50], [chromosome("22", RS[:2000])]),  # under 5% of either side
        (EVERYWHERE, [chromosome("1", PLACES)]),
        (RS[::50] + [f"Affx-{i}" for i in range(300)], [chromosome("22", RS[:2000])]),
        (RS[:5], GENOME),
        (RS, GENOME),
    ],
)
def test_sound_lists_pass(listed, panel):
    assert require_overlap("list", pl.DataFrame({"SNP": listed}), panel) is None


@pytest.mark.parametrize(
    ("listed", "panel"),
    [
        (RS[:20] + PLACES, [chromosome("1", RS[:2000])]),
        (RS, [chromosome("1", RS[:20] + PLACES)]),
        (PLACES[:20] + [f"chr{place}" for place in PLACES], [chromosome("1", PLACES)]),
        (PLACES[:20] + [f"{place}:A:G" for place in PLACES], [chromosome("1", PLACES)]),
        (PLACES[:20] + [f"1:{100 * i + 7}" for i in range(2000)], [chromosome("1", PLACES)]),
        (RS[:20] + RS[3000:5000], GENOME),
    ],
)
def test_lists_that_match_almost_nothing_are_refused(listed, panel):
    with pytest.raises(InputError, match=f"only 20 SNPs in common, of its {len(listed):,}"):
        require_overlap("list", pl.DataFrame({"SNP": listed}), panel)


@pytest.mark.parametrize("option", ["extract", "regression_snps", "pair_annot", "table", "labels"])
def test_every_list_of_snps_is_checked(tmp_path, option):
    def options(others):
        ids, file = PANEL.ids[:10] + others, tmp_path / "list"
        if option == "pair_annot":
            rows = map("{} {}".format, ids[::2], ids[1::2])
            return {option: lines(file, ["SNP1 SNP2", *rows]), "derived": "alt"}
        lines(file, ["SNP x", *(f"{snp} 2" for snp in ids)])
        keys = ['name = "t"', 'table = "list"', 'columns = ["x"]']
        keys += ['any_of = ["2"]'] * (option == "labels")
        model = lines(tmp_path / "m.toml", ["[[snp]]", *keys])
        return {"model": model} if option in ("table", "labels") else {option: file}

    with pytest.raises(InputError, match=r"only 10 SNPs in common.*chr1:\d+.*rs1_"):
        score(tmp_path, **options([f"chr1:{bp}" for bp in BP]))
    alone, genome_wide = (
        all_scores(score(tmp_path, **options(others))) for others in ([], RS[:500])
    )
    assert genome_wide.equals(alone)


def test_a_table_by_position_in_another_build_is_refused(tmp_path):
    lines(tmp_path / "t", ["CHR BP x", *(f"1 {bp + 7 * (bp > BP[4])} 2" for bp in BP)])
    with pytest.raises(InputError, match=r"only 5 SNPs in common.*1:60007.*1:10000"):
        score(tmp_path, model=lines(tmp_path / "m.toml", ["[[snp]]", 'table = "t"']))


def test_pairs_need_both_their_snps(tmp_path):
    rows = map("{} 1:{}".format, PANEL.ids, BP)
    with pytest.raises(InputError, match="No pair"):
        score(tmp_path, pair_annot=lines(tmp_path / "p", ["SNP1 SNP2", *rows]), derived="alt")


def test_a_list_of_other_people_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Only 3 of the 43 people.*x0.*p0"):
        score(tmp_path, keep=["p1", "p2", "p3", *(f"x{i}" for i in range(40))])


def test_one_shared_chromosome_does_not_hide_another_system_of_names():
    genome = Genome(tuple(chromosome(name, RS[:9]) for name in ("1", "2", "X")), {}, 27)
    with pytest.raises(InputError, match="I, II in 2 of its 3 rows"):
        genome.spellings(pl.Series(["I", "II", "X"]), "file")
    assert genome.spellings(pl.Series(["X", "7", "GL0001.1"]), "file") == ["1", "2", "X"]
    contig = Genome((chromosome("LG3", RS[:9]),), {}, 9)
    assert contig.spellings(pl.Series(["LG1", "LG2"]), "file") == ["LG3"]


def gene_term(folder, table, *keys):
    genes = (f"G{i} 1 {BP[20 * i]} {BP[20 * i + 9]}" for i in range(10))
    lines(folder / "model", ["GENE CHR START END", *genes])
    lines(folder / "genes", table)
    keys = ["[[snp]]", 'name = "g"', 'genes = "genes"', 'gtf = "model"', *keys]
    store = score(folder, model=lines(folder / "m.toml", keys))
    snps = store.snps(store.manifest.shards[0])
    return snps["BP"].to_numpy(), snps["annot:g"].to_numpy()


@pytest.mark.parametrize(
    "table",
    [
        ["GENE score", "G0 0.5", "G1 -2"],
        ["GENE note member", "G0 a TRUE", "G1 b FALSE"],
        ["GENE P", *(f"G{i} 0.{i + 1}" for i in range(9))],
    ],
)
def test_a_table_of_values_is_not_a_gene_list(tmp_path, table):
    with pytest.raises(InputError, match=r"has values .* value = "):
        gene_term(tmp_path, table)


@pytest.mark.parametrize(
    ("table", "keys", "values"),
    [
        (["GENE score", "G0 0.5", "g1 -2", "G2 NA"], ['value = "score"'], (0.5, -2)),
        (["GENE logFC padj", "G0 2.5 0.001", "G1 -3 0.002"], [], (1, 1)),
    ],
)
def test_genes_give_their_snps_their_values(tmp_path, table, keys, values):
    bp, found = gene_term(tmp_path, table, *keys)
    expected = np.select([bp <= BP[9], (BP[20] <= bp) & (bp <= BP[29])], values)
    np.testing.assert_array_equal(found, expected)
