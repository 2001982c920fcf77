"""Arrays, frames and lists give what the equivalent files give."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import MISSING, random_panel, write_annot, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope import Genotypes, InputError
from ldscope.formats.frames import to_polars
from ldscope.formats.genotypes import open_genotypes
from ldscope.formats.genotypes.array import write_array
from ldscope.formats.genotypes.packing import unpack_calls

PANEL = random_panel(1, 61, 150, missing=0.05)
CALLS = np.ascontiguousarray(PANEL.calls.T)
ABSENT = CALLS == MISSING
PEOPLE = [f"p{i}" for i in range(len(CALLS))]
SNPS = pd.DataFrame({"CHR": 1, "BP": PANEL.bp, "CM": PANEL.cm, "A1": "A", "A2": "G"}, PANEL.ids)
OPTIONS = {"window": "2kb", "threads": 1}


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("panel") / "panel", PANEL)


def genotypes(calls=CALLS, snps=SNPS, **changes):
    return Genotypes(calls, snps, **{"counted": "A1", "missing": MISSING} | changes)


def mapped(folder):
    np.save(folder / "calls.npy", CALLS)
    return genotypes(np.load(folder / "calls.npy", mmap_mode="r"))


@pytest.mark.parametrize(
    "make",
    [
        lambda _: genotypes(),
        lambda _: genotypes(np.asfortranarray(CALLS, np.int64)),
        lambda _: genotypes(PANEL.calls, snp_axis=0),
        lambda _: genotypes(np.repeat(CALLS, 2, axis=1)[:, ::2]),
        lambda _: genotypes(np.where(ABSENT, 255, CALLS).astype(np.uint8), missing=255),
        lambda _: genotypes(np.where(ABSENT, np.nan, CALLS), missing=None),
        lambda _: genotypes(CALLS.astype(np.float16)),
        lambda _: genotypes(np.ma.masked_array(CALLS, ABSENT), missing=None),
        lambda _: genotypes(np.where(ABSENT, MISSING, 2 - CALLS), counted="A2"),
        lambda _: genotypes(
            np.where(ABSENT, np.nan, 2 - CALLS),
            SNPS.rename(columns={"A1": "alt", "A2": "ref", "BP": "pos"}),
            counted="ref",
        ),
        mapped,
    ],
)
def test_any_array_packs_as_the_bed_does(make, bed, tmp_path):
    cohort = make(tmp_path)
    before = cohort.calls.copy()
    assert write_array(cohort, tmp_path / "packed").read_bytes() == bed.read_bytes()
    assert cohort.snps["SNP", "A1", "A2"].rows() == [(snp, "A", "G") for snp in PANEL.ids]
    np.testing.assert_array_equal(cohort.calls, before)


def test_an_array_scores_and_simulates_as_the_bed_does(bed):
    stores = [ldscope.score(panel, derived="alt", **OPTIONS) for panel in (genotypes(), bed)]
    assert_frame_equal(*(store.to_polars() for store in stores), check_exact=True)
    ours, theirs = (ldscope.simulate(panel, threads=1) for panel in (genotypes(), bed))
    assert ours.panel is None
    assert_frame_equal(ours.sumstats["rep0001"], theirs.sumstats["rep0001"])


def test_dosages_give_the_sums_of_squared_correlations():
    dosages = np.random.default_rng(2).uniform(0, 2, CALLS.shape).cumsum(axis=1) % 2
    store = ldscope.score(genotypes(dosages), model="base", window="5Mb", threads=1)
    r2, n = np.corrcoef(dosages.T) ** 2, len(dosages)
    expected = (r2 - (1 - r2) / (n - 2)).sum(axis=1)
    np.testing.assert_allclose(store.to_polars()["ld:base"], expected, rtol=1e-5)


def test_an_array_is_never_copied_whole(tmp_path):
    calls = np.ones((4_000, 10_000), np.int8)
    snps = pl.DataFrame({"CHR": 1, "BP": range(1, 10_001), "A1": "A", "A2": "G"})
    write_array(genotypes(), tmp_path / "first")  # loads the kernel
    tracemalloc.start()
    write_array(genotypes(calls, snps), tmp_path / "packed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < calls.nbytes / 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CALLS, "ldscope.Genotypes"),
        (lambda: genotypes(PANEL.calls), "give snp_axis=0"),
        (lambda: genotypes(CALLS[:, :61], SNPS[:61]), "which way it lies"),
        (lambda: genotypes(missing=None), "have -9 for person .* `missing`"),
        (lambda: genotypes(CALLS.clip(0) - 0.5), "not centred"),
        (lambda: genotypes(CALLS.astype(int) + 256), "from 0 to 2"),
        (lambda: genotypes(np.stack([CALLS, CALLS], 2)), "both haplotypes"),
        (lambda: genotypes(counted="minor"), "names no column"),
        (lambda: genotypes(counted="ALT"), "has no ALT, REF"),
        (lambda: genotypes(snps=SNPS[::-1]), "out of order"),
        (lambda: genotypes(samples=PEOPLE[1:]), "61 people"),
        (lambda: genotypes(samples=["a"] * 61), "their own"),
    ],
)
def test_a_doubtful_array_is_refused(make, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ldscope.score(make(), tmp_path / "store", **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_frames_and_lists_score_as_their_files_do(bed, tmp_path):
    rng = np.random.default_rng(3)
    values = {"open": rng.random(150) < 0.4, "height": rng.normal(size=150)}
    pairs = pl.DataFrame({"SNP1": PANEL.ids[:-3], "SNP2": PANEL.ids[3:], "WEIGHT": rng.random(147)})
    alleles = pl.DataFrame({"SNP": PANEL.ids, "AA": rng.choice(["A", "G"], 150)})
    age, site = rng.normal(size=61), rng.integers(1, 4, 61)
    age[7] = np.nan
    tables = {
        "near": pairs,
        "alleles": alleles,
        "covariates": pl.DataFrame({"IID": PEOPLE, "age": age, "site": [f"s{s}" for s in site]}),
        "keep": pl.DataFrame({"IID": PEOPLE[4:]}),
        "extract": pl.DataFrame({"SNP": PANEL.ids[9:]}),
        "scored": pl.DataFrame({"SNP": PANEL.ids[::2]}),
    }
    for name, table in tables.items():
        table.write_csv(tmp_path / f"{name}.tsv", separator="\t")
    (tmp_path / "peaks.bed").write_text("chr1\t100\t3000\n")
    from_files = ldscope.score(
        bed,
        annot=[write_annot(tmp_path / "a.annot", PANEL, values), tmp_path / "peaks.bed"],
        pair_annot=tmp_path / "near.tsv",
        ancestral=tmp_path / "alleles.tsv",
        covariates=tmp_path / "covariates.tsv",
        keep=tmp_path / "keep.tsv",
        extract=tmp_path / "extract.tsv",
        regression_snps=tmp_path / "scored.tsv",
        **OPTIONS,
    )
    from_memory = ldscope.score(
        genotypes(samples=PEOPLE),
        annot={
            "values": pd.DataFrame(values, PANEL.ids).sample(frac=1, random_state=1),
            "peaks": pd.DataFrame({"chrom": ["chr1"], "start": [100], "end": [3000]}),
        },
        pair_annot={"near": pairs.lazy()},
        ancestral=alleles.to_arrow(),
        covariates=pd.DataFrame({"age": age, "site": pd.Categorical(site)}, PEOPLE),
        keep=set(PEOPLE[4:]),
        extract=SNPS.index[9:],
        regression_snps=np.array(PANEL.ids[::2]),
        **OPTIONS,
    )
    assert from_memory.manifest.n_covariates == 3
    assert_frame_equal(from_memory.to_polars(), from_files.to_polars(), check_exact=True)


def test_frames_without_names_and_with_any_values_give_the_same_scores(bed):
    rng = np.random.default_rng(4)
    age, site = rng.normal(size=61), rng.choice([-9, 1, 2], 61)
    dummies = {"IID": PEOPLE, "age": age, "one": site == 1, "two": 1.0 * (site == 2)}
    tables = (
        pl.DataFrame(dummies),
        pd.DataFrame({0: PEOPLE, 1: age, 2: pd.Categorical(site)}),
        pd.DataFrame({"IID": PEOPLE, "age": age * 1e30, "REF": [f" s{s}" for s in site]}),
    )
    first, *others = (ldscope.score(bed, covariates=table, **OPTIONS) for table in tables)
    for store in others:
        assert store.manifest.n_covariates == 3
        assert_frame_equal(store.to_polars(), first.to_polars(), rel_tol=1e-4, abs_tol=1e-4)


def test_a_frame_is_the_same_input_however_it_lies_in_memory(bed, tmp_path):
    whole = pl.DataFrame({"SNP": PANEL.ids, "open": [True, False] * 75})
    pieces = pl.concat([whole[:70], whole[70:]], rechunk=False)
    stores = [ldscope.score(bed, annot=a, **OPTIONS) for a in (whole, pieces, whole.to_pandas())]
    assert len({store.digest() for store in stores}) == 1


def test_a_store_knows_inputs_in_memory_by_their_contents(tmp_path):
    def score(calls=CALLS, first=True, keep=range(50)):
        annot = pl.DataFrame({"SNP": PANEL.ids, "open": [first, *[True, False] * 74, True]})
        return ldscope.score(genotypes(calls), tmp_path / "s", annot=annot, keep=keep, **OPTIONS)

    assert score().digest() == score(CALLS.astype(float)).digest()
    other = CALLS.copy()
    other[0, 0] = other[0, 0] == 0
    for change in ({"calls": other}, {"first": False}, {"keep": range(51)}):
        with pytest.raises(InputError, match="--out"):
            score(**change)
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"keep": np.arange(61) > 3}, "mask of True and False"),
        ({"extract": []}, "`extract` is empty"),
        ({"keep": ["nobody"]}, "No one in `keep`"),
        ({"keep": [("f0", "p0"), ("f1", "p1"), ("f2", None)]}, r"^`keep` .*row 2\b"),
        ({"covariates": pd.DataFrame({"age": range(61)})}, "has no IID"),
        ({"annot": SNPS[[]].assign(x=[1, 1, None] * 50)}, r"^`annot` .*row 2\b"),
        ({"annot": np.ones((150, 2))}, "pandas, Polars or Arrow"),
        ({"pair_annot": {"../x": SNPS}}, "cannot name a term"),
    ],
)
def test_a_bad_frame_is_named_in_the_users_terms(bed, option, message):
    with pytest.raises(InputError, match=message):
        ldscope.score(bed, **option, **OPTIONS)


AWKWARD = """pd.DataFrame({
    "chr": pd.Categorical([1, 2, None]), "mixed": np.array([1, "X", None], object),
    "n": pd.array([5, None, 7], "Int64"), "z": [0.1, np.nan, 2.0], "a1": ["A", np.nan, "C"],
    "text": pd.array(["x", pd.NA, "z"], "string"), "flag": pd.array([True, None, False]),
}, ["rs1", "rs2", "rs3"])"""
CONVERTED = [
    ("rs1", "1", "1", 5, 0.1, "A", "x", True),
    ("rs2", "2", "X", None, None, None, None, None),
    ("rs3", None, None, 7, 2.0, "C", "z", False),
]


def test_pandas_types_and_blanks_convert():
    frame = eval(AWKWARD)
    assert to_polars(frame, "", ["SNP"]).rows() == CONVERTED
    arrow = pa.Table.from_pandas(frame[["n"]])
    assert to_polars(arrow, "", ["SNP"]).rows() == [(row[0], row[3]) for row in CONVERTED]


def test_pandas_needs_no_pyarrow():
    script = f"""
import sys; sys.modules["pyarrow"] = None
import numpy as np, pandas as pd
from ldscope.api.display import as_pandas
from ldscope.formats.frames import to_polars
table = to_polars({AWKWARD}, "", ["SNP"])
assert table.rows() == {CONVERTED}
assert list(as_pandas(table)["SNP"]) == ["rs1", "rs2", "rs3"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_odd_ids_pass_through_whole():
    people = ["#1", "Ann Lee", 'a"b', "0", "007", *PEOPLE[5:]]
    ids = ["#a", "b c", "rs1;rs2", "1e3", *PANEL.ids[4:]]
    cohort = genotypes(snps=SNPS.set_axis(ids), samples=people)
    store = ldscope.score(
        cohort, keep=people[:40], extract=ids[:30], convention="ldspec", **OPTIONS
    )
    assert store.manifest.n_samples == 40
    assert store.to_polars()["SNP"].to_list() == ids[:30]


@settings(max_examples=25)
@given(st.integers(1, 600), st.integers(1, 200), st.sampled_from("CF"), st.booleans())
def test_an_array_of_any_shape_reads_back(tmp_path, monkeypatch, n_people, n_snps, order, dosage):
    monkeypatch.setattr("ldscope.formats.genotypes.array._CHUNK_CALLS", 1)
    calls = np.random.default_rng(n_snps).choice([0, 1, 2, np.nan], (n_people, n_snps))
    calls[-1, -1] = 0.25 if dosage else 1  # in the last chunk
    snps = pl.DataFrame({"CHR": 1, "BP": range(1, n_snps + 1), "A1": "A", "A2": "G"})
    cohort = genotypes(calls.copy(order), snps, snp_axis=1)
    read = open_genotypes(write_array(cohort, tmp_path / "x"), tmp_path).read(np.arange(n_snps))
    np.testing.assert_array_equal(read if dosage else unpack_calls(read, n_people), calls.T)
