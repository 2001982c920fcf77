import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matching import match, read_trait

from ldscope.errors import InputError
from ldscope.sumstats.lookup import Lookup
from ldscope.sumstats.match import match_batches

PANEL = pl.DataFrame({"SNP": [f"rs{i}" for i in range(60)], "BP": np.arange(60) * 100 + 1})
PANEL = PANEL.with_columns(CHR=pl.lit("1"), A1=pl.lit("A"), A2=pl.lit("G"))


def in_pieces(table, size):
    """Against a panel that is also read in pieces."""
    trait = read_trait(table, n=100)
    panel = Lookup(lambda _: PANEL.iter_slices(7))
    return match_batches(trait.table.iter_slices(size), panel, trait)


@settings(max_examples=25, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 65),
            st.booleans(),
            st.sampled_from(["AG", "GA", "TC", "AC"]),
            st.booleans(),
        ),
        max_size=40,
    ),
    st.integers(3, 20),
)
def test_batches_equal_the_whole(drawn, size):
    rows = [(f"rs{i}", "1", 100 * i + 1, "A", "G", 1.0) for i in range(10)]
    rows += [
        (f"rs{i}" if named else f"id{i}", "1", 100 * i + 1, *alleles, 1.0 + other)
        for i, named, alleles, other in drawn
    ]
    table = pl.DataFrame(rows, ["SNP", "CHR", "BP", "A1", "A2", "Z"], orient="row")
    whole, found = match(read_trait(table, n=100), PANEL), in_pieces(table, size)
    np.testing.assert_array_equal(found.z, whole.z)
    assert (found.losses, found.notices) == (whole.losses, whole.notices)
    assert np.isfinite(found.z).sum() + sum(found.losses.values()) == len(rows)


def test_an_id_in_a_later_batch_comes_before_a_position():
    table = PANEL[[5, 5]].with_columns(SNP=pl.Series(["other", "rs5"]), Z=pl.Series([1.0, 2.0]))
    found = in_pieces(table, 1)
    assert (found.z[5], found.losses) == (2, {"not in the panel": 1})


def test_another_build_is_told_from_batches_too_small_to_show_it():
    moved = PANEL.with_columns(pl.col("BP") + 7, Z=1.0)
    assert "another genome build" in str(in_pieces(moved, 5).notices[-1])
    with pytest.raises(InputError, match="another genome build"):
        in_pieces(moved.drop("SNP"), 5)
