"""Tests rest on blocks that LD does not link, or there are none."""

import numpy as np
import polars as pl
import pytest
from rg_world import World
from scipy import stats

import ldscope

SNPS, PER_MB = 6000, 100


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A chromosome of 60 Mb."""
    folder = tmp_path_factory.mktemp("short")
    made = World(folder, SNPS)
    for file in folder.glob("*.ldscore"):
        table = pl.read_csv(file, separator="\t")
        table.with_columns(pl.col("BP") * 10_000 - 1).write_csv(file, separator="\t")
    return made


def part(world, name, *megabases, strays=0):
    """A trait's SNPs in these megabases, and some more that are spread over the rest."""
    rows = np.arange(SNPS)
    kept = np.isin(rows // PER_MB, megabases)
    kept[np.linspace(0, SNPS - 1, strays).astype(int)] = True
    return world.traits(missing=0)[name].sort(pl.col("SNP").str.slice(2).cast(int)).filter(kept)


def p_values(result):
    return sum(t[c].count() for t in result.tables.values() for c in t.columns if c.endswith("_p"))


@pytest.mark.parametrize(
    ("megabases", "strays"), [(range(1), 0), (range(7), 0), ((0, 59), 0), (range(2), 60)]
)
def test_a_few_loci_give_no_p_value(world, megabases, strays):
    traits = {name: part(world, name, *megabases, strays=strays) for name in "ab"}
    fits = [verb(traits, **world.files) for verb in (ldscope.h2, ldscope.rg)]
    for result in fits:
        assert result.summary["h2"].count() == 2
        assert p_values(result) == 0
        assert ("a", "no_p_values") in [(name, said.code) for name, said in result.notices]
    assert p_values(ldscope.meta(fits[0])) == 0
    for option in ({"original": True}, {"blocks": 20}):
        assert ldscope.h2(traits, **world.files, **option).summary["h2_p"].count() == 2


def test_meta_leaves_out_a_trait_without_tests_and_keeps_students_t(world):
    fits = ldscope.h2(
        {"a": part(world, "a", *range(20)), "b": part(world, "b", 0, 1)}, **world.files
    )
    pooled = ldscope.meta(fits)
    assert fits.summary["h2"].min() > 0 and pooled.traits["pooled"].to_list() == [True, False]
    assert pooled.summary["h2_p"][0] == pytest.approx(fits.summary["h2_p"][0], rel=1e-6, abs=0)


def test_a_pair_is_judged_by_the_snps_that_it_shares(world):
    traits = {"a": part(world, "a", *range(31)), "b": part(world, "b", *range(30, 60))}
    result = ldscope.rg(traits, **world.files)
    assert result.summary["h2_p"].count() == 2
    assert result.rg["rg_p"][0] is result.rg["rg_z"][0] is None
    assert "no_p_values" in result.rg["diagnosis"][0]


@pytest.mark.parametrize(("span", "blocks"), [(8, 10), (20, 10), (36, 18), (60, 30)])
def test_there_is_a_block_for_two_megabases_and_few_take_students_t(world, span, blocks):
    result = ldscope.rg({n: part(world, n, *range(span)) for n in "ab"}, **world.files)
    assert np.count_nonzero(result.jackknife("a").sizes) == blocks
    null = stats.t(span / 2 - 1)
    for table, name in ((result.summary, "h2"), (result.rg, "rg")):
        value, se, p = table.select(name, f"{name}_se", f"{name}_p").row(0)
        assert p == pytest.approx(2 * null.sf(abs(value) / se), rel=1e-6, abs=0)
