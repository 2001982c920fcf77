import numpy as np
import polars as pl
import pytest

from ldscope.errors import InputError
from ldscope.formats.plink_text import allele_frequencies, minor_frequencies

HEADER = "#CHROM\tID\tREF\tALT\tALT_FREQS\tOBS_CT\n"


def test_a_multi_allelic_row_has_no_frequency(tmp_path):
    rows = (
        "1\ta\tA\tC\t0.75\t8\n1\tb\tA\tC,G\t0.1,0.2\t8\n1\tc\tA\tC,G\t0,1\t8\n1\td\tA\tC\tnan\t0\n"
    )
    (file := tmp_path / "a.afreq").write_text(HEADER + rows)
    assert minor_frequencies(file)["MAF"].to_list() == [0.25, None, None, None]
    snps = pl.DataFrame({"SNP": ["a", "a", "b"], "A1": ["C", "A", "C"], "A2": ["A", "C", "A"]})
    np.testing.assert_equal(allele_frequencies(file, snps), [0.75, 0.25, np.nan])


def test_a_frequency_that_is_no_number_is_refused(tmp_path):
    (file := tmp_path / "a.afreq").write_text(HEADER + "1\ta\tA\tC\thalf\t8\n")
    with pytest.raises(InputError, match="half"):
        minor_frequencies(file)


def test_small_letters_and_a_spreadsheets_missing_values(tmp_path):
    (file := tmp_path / "a.afreq").write_text(HEADER + "1\ta\ta\tc\t0,75\t8\n1\tb\ta\tc\t#N/A\t8\n")
    snps = pl.DataFrame({"SNP": ["a", "b"], "A1": "C", "A2": "A"})
    np.testing.assert_equal(allele_frequencies(file, snps), [0.75, np.nan])
