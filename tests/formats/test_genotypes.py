import gzip

import numpy as np
import pgenlib
import polars as pl
import pytest
from bgen import BgenWriter
from genotype_files import blur, write_panel, write_records
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import random_panel

from ldscope.errors import InputError
from ldscope.formats.genotypes import find_genotypes, open_genotypes, spool
from ldscope.formats.genotypes.packing import unpack_calls

ENDINGS = [".bed", ".pgen", ".vcf", ".vcf.gz", ".bcf", ".bgen"]
NAN = np.nan


def load(path):
    """The variants, and the dosages of the biallelic ones."""
    file = open_genotypes(path, path.parent / "scratch")
    variants = pl.concat(file.variants())
    values = file.read(np.flatnonzero(~variants["A1"].str.contains(",").to_numpy()))
    return variants, unpack_calls(values, len(file.samples)) if values.dtype == np.uint8 else values


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=10)
@given(seed=st.integers(0, 999), n_people=st.integers(1, 70))
def test_hard_calls_come_packed(tmp_path_factory, monkeypatch, ending, seed, n_people):
    monkeypatch.setattr(spool, "_BATCH_VARIANTS", 7)
    folder, scratch = tmp_path_factory.mktemp("panel"), tmp_path_factory.mktemp("scratch")
    panel = random_panel(seed, n_people, 30, missing=0.1, constant=0.1)
    path = write_panel(folder / f"a{ending}", panel)
    before = set(folder.iterdir())
    assert find_genotypes(folder / "a") == [path]
    file = open_genotypes(path, scratch)
    assert not file.declares_ancestral
    assert file.samples["IID"].to_list() == [f"p{i}" for i in range(n_people)]
    variants = pl.concat(file.variants())
    assert variants.columns == ["CHR", "SNP", "CM", "BP", "A1", "A2"]
    sites = zip(panel.ids, panel.bp, strict=True)
    assert variants.drop("CM").rows() == [("1", snp, bp, "A", "G") for snp, bp in sites]
    rows = np.sort(np.random.default_rng(seed).choice(30, 12, replace=False))
    packed = open_genotypes(path, scratch).read(rows)
    assert packed.dtype == np.uint8
    expected = np.where(panel.calls < 0, NAN, panel.calls)[rows]
    np.testing.assert_array_equal(unpack_calls(packed, n_people), expected)
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("ending", ENDINGS[1:])
def test_dosages(tmp_path, ending):
    panel = random_panel(1, 37, 40, missing=0.1)
    dosages = blur(panel, 1)
    path = write_panel(tmp_path / f"a{ending}", panel, dosages)
    np.testing.assert_array_equal(load(path)[1], dosages)
    whole = np.flatnonzero(~(dosages % 1 > 0).any(axis=1))
    packed = open_genotypes(path, tmp_path / "scratch").read(whole)
    assert packed.dtype == np.uint8
    np.testing.assert_array_equal(unpack_calls(packed, 37), dosages[whole])


@pytest.mark.parametrize("ending", [".vcf", ".bcf"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("GT 0 1 . 0/1", [0, 2, NAN, 1]),
        ("GT 0 1 . 1", [0, 2, NAN, 2]),
        ("GT ./1 0|. .|0 1|.", [NAN] * 4),
        ("GT:DS 0/1:0.75 1:0.75 1/1 ./.:.", [0.75, 1.5, 2, NAN]),
        ("GT:DS 0/1 0/0 1/1 ./.", [1, 0, 2, NAN]),
        ("GT:GP 0/0:0.5,0.25,0.25 1:0.25,0.75 0/1:. ./.:0,0,0", [0.75, 1.5, 1, NAN]),
        ("GT:DS:GP 0/0:0.5:1,0,0 0/0:.:0,0.5,0.5 1/1:.:. ./.:0.25", [0.5, 1.5, 2, 0.25]),
        ("GP 0,1,0 0,0,1 . 1,0,0", [1, 2, NAN, 0]),
        ("HDS 0.25,0.5 0.75 . 1,1", [0.75, 1.5, NAN, 2]),
        ("HDS 0.25 0.75 . 1", [0.5, 1.5, NAN, 2]),
        ("GT:HDS 0|1:0.25,0.5 .:0.75 1|1:0.75,. 0|1:.", [0.75, 1.5, 2, 1]),
        ("GT:DS:HDS 0|1:0.75:0.25,0.5 .:0.5:0.5 .:0.5:0.25,0.25 1:.:0.75", [0.75, 1, 0.5, 1.5]),
        ("DS:GP 0.25:0.75,0.25 0.25:0.75,0.25,0 .:0.5,0.5 1:0,1", [0.5, 0.25, 1, 2]),
        ("GT:GP .:0.5,0.5 .:0.25,0.5,0.25 .:0.25,0.75 0:1,0", [1, 1, 1.5, 0]),
        ("GT:DS .:0.25 ./.:0.25 .:. 1:1", [0.5, 0.25, NAN, 2]),
    ],
)
def test_vcf_calls(tmp_path, ending, cells, expected):
    path = write_records(tmp_path / f"a{ending}", [f"1 5 a G A . {cells}"], "abcd")
    np.testing.assert_array_equal(load(path)[1], [expected])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("GT 0/0/1 0/1", "at 1:5, has a call with over two"),
        ("GT 0/2 0/1", "does not list"),
        ("DS 2.5 1", "DS outside"),
        ("DS -1 1", "DS outside"),
        ("GP 0,30,90 20,0,40", "Phred"),
        ("DP 1 2", "no GT, DS, HDS or GP"),
        ("HDS 1.5,0 0,0", "an HDS that"),
        ("HDS 0,0,0 0,0", "an HDS that"),
        ("GT 0/1", "has 10 fields and needs 11"),
        ("GT 0/1 0/1 0/1", "has 12 fields and needs 11"),
        ("GT 0/1 x/1", "damaged at variant 1"),
    ],
)
@pytest.mark.parametrize("contig", ["##contig=<ID=1>\n", ""])
def test_bad_vcf_calls(tmp_path, cells, message, contig):
    path = write_records(tmp_path / "a.vcf", [f"1 5 a G A . {cells}"], "ab")
    path.write_text(path.read_text().replace("##contig=<ID=1>\n", contig))
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_vcf_with_windows_line_ends_and_a_last_blank_line(tmp_path):
    path = write_records(tmp_path / "a.vcf", ["1 5 a G A . GT 0/1 1/1"], "ab")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert load(path)[1].tolist() == [[1, 2]]


def test_bgen_probabilities_that_sum_to_over_one(tmp_path):
    with BgenWriter(path := tmp_path / "a.bgen", 3, compression=None) as writer:
        writer.add_variant("v", "a", "1", 1, ["G", "A"], np.eye(3))
    path.write_bytes(path.read_bytes()[:-2] + b"\xff\xff")
    with pytest.raises(InputError, match=r"damaged.*sum to more"):
        load(path)


SITES = [
    ("chr1 5 . G A AA=a|||", ("1", "1:5:G:A", 5, "A", "G", "A")),
    ("chr1 6 b G A,T AA=.", ("1", "b", 6, "A,T", "G", None)),
    ("chr1 7 c G <DEL> .", ("1", "c", 7, "<DEL>", "G", None)),
    ("chr1 8 d T TA AA=AA|A|AA|deletion", ("1", "d", 8, "TA", "T", "TA")),
    ("chr1 9 e T TA AA=T|TT|TTA|cryptic_indel", ("1", "e", 9, "TA", "T", None)),
    ("chrX 1 f T C AA=N", ("X", "f", 1, "C", "T", None)),
]


@pytest.mark.parametrize("ending", [".vcf", ".bcf", ".pgen"])
def test_awkward_sites(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    if ending == ".pgen":
        with pgenlib.PgenWriter(bytes(path), 2, 6, False, allele_ct_limit=3) as writer:
            for site, _ in SITES:
                count = 2 + site.count(",")
                writer.append_alleles(np.array([0, count - 1, 0, 0], np.int32), allele_ct=count)
        lines = ["#CHROM POS ID REF ALT INFO", *(site for site, _ in SITES), ""]
        header = '##INFO=<ID=AA,Number=1,Type=String,Description="">\n'
        path.with_suffix(".pvar").write_text(header + "\n".join(lines).replace(" ", "\t"))
        path.with_suffix(".psam").write_text("#IID\na\nb\n")
    else:
        write_records(path, [f"{site} GT 0/1 0/0" for site, _ in SITES], "ab")
    assert open_genotypes(path, tmp_path).declares_ancestral
    variants, values = load(path)
    assert variants.drop("CM").rows() == [row for _, row in SITES]
    assert values.tolist() == [[1, 0]] * 5


def test_bgen_ploidy_phase_and_sample_file(tmp_path):
    path, ploidy = tmp_path / "a.bgen", np.array([1, 2, 2], np.uint8)
    with BgenWriter(path, 3) as writer:
        mixed = np.array([[0.2, 0.8, NAN], [0, 0.6, 0.4], [NAN] * 3])
        writer.add_variant("v", ".", "01", 1, ["G", "A"], mixed, ploidy=ploidy)
        phased = np.array([[1, 0, 0, 1], [0.2, 0.8, 0, 1], [NAN] * 4])
        writer.add_variant("v", "b", "01", 2, ["G", "A"], phased, phased=True)
        writer.add_variant("v", "c", "01", 3, ["G", "A", "T"], np.eye(6)[:3])
        phased = np.array([[0, 1, NAN, NAN], [1, 0, 0, 1], [1, 0, 1, 0]])
        writer.add_variant("v", "d", "01", 4, ["G", "A"], phased, ploidy=ploidy, phased=True)
    variants, values = load(path)
    assert variants["SNP", "A1"].rows() == [("1:1:G:A", "A"), ("b", "A"), ("c", "A,T"), ("d", "A")]
    np.testing.assert_allclose(values, [[1.6, 1.4, NAN], [1, 1.8, NAN], [2, 1, 0]], atol=1e-6)

    path.with_suffix(".sample").write_text("ID_1 ID_2 missing\n0 0 0\nf a 0\nf b 0\ng c 0\n")
    assert open_genotypes(path, tmp_path).samples.rows() == [("f", "a"), ("f", "b"), ("g", "c")]
    path.with_suffix(".sample").write_text("ID\n0\na\nb\n")
    with pytest.raises(InputError, match=r"3 people and a\.sample has 2"):
        open_genotypes(path, tmp_path)


@pytest.mark.parametrize("ending", [*ENDINGS, ".gzip.vcf.gz"])
def test_every_cut_is_refused_in_silence(tmp_path, capfd, ending):
    path = write_panel(tmp_path / f"a{ending}", random_panel(1, 5, 6, missing=0.1))
    content = path.read_bytes()
    if "gzip" in ending:
        content = gzip.compress(gzip.decompress(content))
    for size in range(len(content)):
        if ending == ".vcf" and content[:size].endswith(b"\n"):
            continue  # a whole VCF of fewer variants
        path.write_bytes(content[:size])
        with pytest.raises(InputError):
            load(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("ending", [".vcf.gz", ".bcf"])
def test_damage_inside_a_compressed_file_never_changes_the_panel(tmp_path, capfd, ending):
    path = write_panel(tmp_path / f"a{ending}", random_panel(1, 300, 400))
    content, (_, expected) = path.read_bytes(), load(path)
    refused = 0
    for at in np.linspace(0, len(content) - 30, 40, dtype=int):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            np.testing.assert_array_equal(load(path)[1], expected)
        except InputError:
            refused += 1
    assert refused > 30
    assert capfd.readouterr() == ("", "")


def test_1000_genomes(shared, tmp_path):
    folder = shared / "reference/dense-ancestral"
    file = open_genotypes(next(folder.glob("*.vcf.gz")), tmp_path)
    variants = pl.concat(file.variants())
    counts = unpack_calls(file.read(np.arange(len(variants))), len(file.samples)).sum(axis=1)
    is_snp = ~variants["A1"].str.contains("<")
    expected = pl.read_csv(folder / "expected/ancestral.tsv.gz", separator="\t", null_values="NA")
    assert counts[is_snp].tolist() == expected["ALT_COUNT"].to_list()
    snps = variants.filter(is_snp)
    for name, allele in (("REF", "A2"), ("ALT", "A1")):
        assert snps["AA"].eq_missing(snps[allele]).equals(expected["ancestral"] == name)
    assert snps["AA"].null_count() == 102


@pytest.mark.parametrize("ending", [".vcf", ".bcf"])
def test_other_calls_show_whether_a_lone_dot_is_haploid(tmp_path, ending):
    records = [
        "1 5 a G A . GT:DS .:0.5 .:0.5",  # this writer's . is ./.
        "1 6 b G A . GT:DS 0/1:1 .:1.5",
        "X 5 c G A . GT:DS .:0.25 .:0.25",  # a man and a woman
        "X 6 d G A . GT:DS 1:1 0/1:1",
        "X 7 e G A . GT:DS 0/1:1 0/1:1",  # pseudoautosomal
    ]
    values = load(write_records(tmp_path / f"a{ending}", records, "ab"))[1]
    np.testing.assert_array_equal(values, [[0.5, 0.5], [1, 1.5], [0.5, 0.25], [2, 1], [1, 1]])


def test_ds_alone_on_x_is_refused_only_if_men_run_to_one(tmp_path):
    alleles = np.random.default_rng(1).integers(0, 2, (2, 400, 10))
    man = np.arange(10) < 5

    def written(dosages):
        rows = (f"X {i + 1} s{i} G A . DS {' '.join(map(str, x))}" for i, x in enumerate(dosages))
        return write_records(tmp_path / "a.vcf", rows, "abcdefghij")

    doubled = np.where(man, 2 * alleles[0], alleles.sum(axis=0))
    np.testing.assert_array_equal(load(written(doubled))[1], doubled)
    with pytest.raises(InputError, match=r"5 people.*GT or HDS"):
        load(written(np.where(man, alleles[0], doubled)))
