import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pgenlib import PgenReader

from ldscope.formats.genotypes.bed import MISSING, SnpBatch, write_bed


def batch(calls, first=1):
    bp = np.arange(first, first + len(calls))
    return SnpBatch("7", bp, bp / 1e6, calls)


@given(
    calls=arrays(
        np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=13), elements=st.integers(0, 3)
    ),
    cut=st.integers(0, 13),
)
def test_pgenlib_reads_back_the_calls(tmp_path_factory, calls, cut):
    path = tmp_path_factory.mktemp("bed") / "panel.v1.bed"
    write_bed(path, [batch(calls[:cut]), batch(calls[cut:], cut + 1)], calls.shape[1])
    read = np.empty(calls.shape, np.int8)
    with PgenReader(bytes(path), raw_sample_ct=calls.shape[1]) as reader:
        reader.read_range(0, len(calls), read)  # counts the allele in column 5
    np.testing.assert_array_equal(read, np.where(calls == MISSING, -9, calls.astype(int)))
    bim = path.with_suffix(".bim").read_text().splitlines()
    assert bim[0] == "7\t7:1\t0.000001\t1\tA\tG"
    assert len(bim) == len(calls)
    assert len(path.with_suffix(".fam").read_text().splitlines()) == calls.shape[1]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def batches():
        yield batch(np.ones((2, 5), np.uint8))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_bed(tmp_path / "panel.bed", batches(), 5)
    assert not list(tmp_path.iterdir())
