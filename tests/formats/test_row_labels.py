"""Tables with row names or an index, as R and pandas write them, and IDs that begin with #."""

import io
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ldscope
from ldscope.errors import InputError
from ldscope.formats import text
from ldscope.formats.covariates import read_covariates
from ldscope.formats.frames import to_polars
from ldscope.formats.genes import read_gene_list, read_gene_model
from ldscope.formats.genetic_map import read_genetic_map
from ldscope.formats.intervals import read_intervals
from ldscope.formats.plink_text import read_variants
from ldscope.formats.samples import read_samples, select_samples
from ldscope.formats.score_files import read_ldcts
from ldscope.formats.snp_table import read_annot, read_pair_table, read_snp_list, read_snp_table

SNPS, PEOPLE = ["rs4", "rs2", "rs9", "rs1"], ["d", "a", "c", "b"]
VALUES, PLACES = [0.5, 1.5, -2.5, 3.5], [1000, 2000, 3000, 4000]
LABELS = {"from 1": [1, 2, 3, 4], "from 0": [0, 1, 2, 3], "filtered": [70, 3, 12, 9]}
LABELS["text"] = ["p.1", "p.2", "q.1", "q.2"]


def write_table(table, quote=True, header=True, separator=" "):
    """As R's write.table: text and row names in quotes, and no header cell for the row names."""

    def line(cells):
        return separator.join(f'"{c}"' if quote and isinstance(c, str) else str(c) for c in cells)

    rows = [line([str(label), *cells]) for label, *cells in table.itertuples()]
    return "\n".join([line(table.columns)] * header + rows) + "\n"


HEADED = {
    "write.table": write_table,
    "write.table unquoted": lambda t: write_table(t, quote=False),
    "write.table with tabs": lambda t: write_table(t, quote=False, separator="\t"),
    "write.csv": lambda t: '"",' + write_table(t, separator=","),
    "to_csv": lambda t: t.to_csv(),
    "to_csv with tabs": lambda t: t.to_csv(sep="\t"),
    "to_csv thrice": lambda t: pd.read_csv(
        io.StringIO(pd.read_csv(io.StringIO(t.to_csv())).to_csv())
    ).to_csv(),
    "reset_index twice": lambda t: t.reset_index().reset_index().to_csv(index=False),
    "read.csv, write.csv": lambda t: t.reset_index(names="X").to_csv(),
    "read_csv, write_csv": lambda t: t.to_csv(index_label="...1"),
    "fwrite with rn": lambda t: t.to_csv(index_label="rn"),
}
BARE = {
    "write.table": lambda t: write_table(t, header=False),
    "to_csv": lambda t: t.to_csv(header=False, sep="\t"),
    "V1": lambda t: write_table(t.set_axis([f"V{i + 1}" for i in range(t.shape[1])], axis=1)),
    "0": lambda t: t.set_axis(range(t.shape[1]), axis=1).to_csv(),
}


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="table.txt"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return saved


def panel(people, families="0"):
    return pl.DataFrame({"FID": families, "IID": [str(person) for person in people]})


def covariates(path, samples):
    return read_covariates(path, samples, np.ones(len(samples), bool)).values.tolist()


def kept(path, samples):
    return samples["IID"].filter(select_samples(path, samples)).to_list()


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("writer", HEADED)
def test_row_labels_below_a_header_are_not_data(saved, writer, labels):
    def file(**columns):
        return saved(HEADED[writer](pd.DataFrame(columns, LABELS[labels])))

    by_snp = file(SNP=SNPS, cadd=VALUES)
    assert read_snp_list(by_snp).to_list() == SNPS
    for table in (read_snp_table(by_snp), read_annot(by_snp)):
        assert table.snps["SNP"].to_list() == SNPS
        assert table.values.to_dict(as_series=False) == {"cadd": VALUES}
    by_person = file(IID=PEOPLE, PC1=VALUES)
    assert covariates(by_person, panel(PEOPLE[::-1])) == [[x] for x in VALUES[::-1]]
    assert kept(by_person, panel("abz")) == ["a", "b"]
    places = file(gene=SNPS, chr=1, start=PLACES, end=5000)
    assert read_intervals(places).rows() == [("1", start, 5000) for start in PLACES]
    assert read_gene_model(places)["GENE"].to_list() == read_gene_list(places) == SNPS
    assert read_pair_table(file(SNP1=SNPS, SNP2="rs0"))["second"].to_list() == SNPS


@pytest.mark.parametrize("writer", HEADED)
def test_row_names_that_are_the_ids_serve_as_ids(saved, writer):
    def file(ids, **columns):
        return saved(HEADED[writer](pd.DataFrame(columns, ids)))

    by_snp = file(SNPS, cadd=VALUES, gerp=VALUES)
    for table in (read_snp_table(by_snp), read_annot(by_snp)):
        assert table.snps["SNP"].to_list() == SNPS
        assert table.values.to_dict(as_series=False) == {"cadd": VALUES, "gerp": VALUES}
    for ids in (PEOPLE, [1004, 1001, 1003, 1002]):
        for name in ("PC1", "score"):
            by_person = file(ids, **{name: VALUES, "batch": 1})
            assert covariates(by_person, panel(ids[::-1])) == [[x, 1] for x in VALUES[::-1]]


@pytest.mark.parametrize("labels", ["from 1", "from 0", "filtered"])
@pytest.mark.parametrize("writer", BARE)
def test_row_numbers_without_names_are_not_data(saved, writer, labels):
    def file(*columns, name="table.txt"):
        return saved(BARE[writer](pd.DataFrame(dict(enumerate(columns)), LABELS[labels])), name)

    for chromosome in (2, "chr2"):
        assert read_intervals(file(chromosome, PLACES, 5000)).rows() == [
            ("2", start, 5000) for start in PLACES
        ]
    assert read_snp_list(file(SNPS)).to_list() == read_gene_list(file(SNPS)) == SNPS
    bim = file(1, SNPS, [0.5, 1, 2, 3], PLACES, "A", "G")
    assert read_variants(bim).select("CHR", "SNP").rows() == [("1", snp) for snp in SNPS]
    assert read_genetic_map(bim, "1")[0].tolist() == PLACES
    fam = file("f", PEOPLE, 0, 0, 1, -9, name="p.fam")
    assert read_samples(fam).rows() == [("f", person) for person in PEOPLE]
    for ids in ([PEOPLE], ["f", PEOPLE]):
        assert kept(file(*ids), panel("abz", "f")) == ["a", "b"]
        assert covariates(file(*ids, VALUES), panel(PEOPLE, "f")) == [[x] for x in VALUES]


@pytest.mark.parametrize("writer", HEADED)
def test_a_bare_vector_is_a_list(saved, writer):
    assert read_snp_list(saved(HEADED[writer](pd.DataFrame({"x": SNPS})))).to_list() == SNPS


def test_ids_that_count_up_are_not_row_numbers(saved):
    numbers = range(1, 23)
    for rest in ("0\t500\t900", "1\t500\t500", "100\t500\t900", "1\t500\tname", "1\t500"):
        bed = saved("".join(f"{i}\t{rest}\n" for i in numbers))
        assert read_intervals(bed).select("CHR", "END").rows() == [(str(i), 500) for i in numbers]
    for phenotypes in ("1", "1 2"):
        fam = saved("".join(f"{i} {i + 50} 0 0 1 {phenotypes}\n" for i in numbers), "p.fam")
        assert read_samples(fam).rows() == [(str(i), str(i + 50)) for i in numbers]
    assert kept(saved("1 1\n2 2\n3 3\n"), panel(range(9))) == ["1", "2", "3"]
    assert kept(saved("1 4 2\n2 5 1\n3 6 1\n"), panel(range(9))) == ["4", "5", "6"]
    assert covariates(saved("1 0.5\n2 1.5\n3 2.5\n"), panel("321")) == [[2.5], [1.5], [0.5]]


def test_data_may_have_the_name_of_row_labels(saved):
    assert read_annot(saved("X\tindex\n0\t0.5\n1\t2\n1\t3\n")).values.columns == ["X", "index"]
    assert covariates(saved("IID X Y\na 7 1\nb 9 5\nc 8 2\n"), panel("ab")) == [[7, 1], [9, 5]]


def test_row_numbers_never_stand_for_ids_that_are_numbers(saved):
    table = pd.DataFrame({"subject": [3, 1, 4, 2], "PC1": VALUES}, [1, 2, 3, 4])
    for writer in HEADED.values():
        assert covariates(saved(writer(table)), panel("3142")) == [[x] for x in VALUES]
    for doubtful in (
        table.to_csv(header=False),
        table[["PC1"]].to_csv(),
        table[["PC1"]].reset_index(drop=True).to_csv(),
        table[["PC1"]].reset_index(drop=True).to_csv(header=False),
    ):
        with pytest.raises(InputError, match="row number"):
            covariates(saved(doubtful), panel("3142", list("3142")))
    assert kept(saved("1 5 5\n2 9 9\n"), panel("159", list("159"))) == ["5", "9"]


def test_what_cannot_be_told_is_refused(saved):
    with pytest.raises(InputError, match=r"row\.names=FALSE"):
        read_intervals(saved("1\t1\t200\t300\n2\t1\t400\t500\n"))
    assert read_intervals(saved('"1"\t1\t200\t300\n"2"\t1\t400\t500\n'))["END"].sum() == 800
    with pytest.raises(InputError, match="row number"):
        read_ldcts(saved("0\tLiver\ta.,b.\n1\tLung\tc.,b.\n"))


@pytest.mark.parametrize("writer", HEADED)
def test_a_gwas_with_row_labels(saved, writer):
    gwas = pd.DataFrame({"SNP": SNPS, "A1": "A", "A2": "G", "Z": VALUES, "N": 1000})
    assert ldscope.munge(saved(HEADED[writer](gwas))).to_polars().rows() == [
        *gwas.itertuples(False)
    ]
    if writer in ("write.table", "write.csv", "to_csv"):
        by_name = saved(HEADED[writer](gwas.set_index("SNP").rename_axis(None)))
        assert ldscope.munge(by_name).to_polars().rows() == [*gwas.itertuples(False)]


def test_a_wide_table_with_row_numbers(saved):
    table = pd.DataFrame(np.arange(60).reshape(3, 20) / 4, SNPS[:3]).add_prefix("a")
    with mock.patch.object(text, "WIDE_FROM_BYTES", 0):
        annot = read_annot(saved(table.reset_index(names="SNP").to_csv(sep="\t")))
    assert annot.snps["SNP"].to_list() == SNPS[:3]
    assert (annot.values.to_numpy() == table.to_numpy()).all()


def test_a_data_frame_loses_the_index_that_was_read_again():
    table = pd.DataFrame({"Unnamed: 0.1": [0, 1], "...1": ["rs1", "rs2"], "a": [0.5, 2]})
    assert to_polars(table, "", ["SNP"]).rows() == [("rs1", 0.5), ("rs2", 2)]


@pytest.mark.parametrize("marked", [[0], [2], [149], range(150)])
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("p.fam", "", "{0} {0} 0 0 1 -9\n"),
        ("p.fam", "# made on 4 Jan 2027\n", "{0}\t{0}\t0\t0\t1\t-9\n"),
        ("p.psam", "#IID\n", "{0}\n"),
        ("p.psam", "#FID\tIID\tSEX\n", "{0}\t{0}\tNA\n"),
    ],
)
def test_an_id_may_begin_with_a_hash(saved, name, header, row, marked):
    people = [f"#s{i}" if i in marked else f"s{i}" for i in range(150)]
    assert read_samples(saved(header + "".join(map(row.format, people)), name))[
        "IID"
    ].to_list() == (people)


def test_comments_stay_comments_beside_such_ids(saved):
    table = saved("IID PC1\n# a remark\na 1\n#b 2\nc 3\n")
    assert covariates(table, panel(["a", "#b", "c"])) == [[1], [2], [3]]
    assert kept(saved("f a\n#f b\n#c #c\n"), panel(["a", "b", "#c"])) == ["a", "#c"]
    with pytest.raises(InputError, match="# before the row of rs2"):
        read_variants(saved("1 rs1 0 5 A G\n#1 rs2 0 6 A G\n1 rs3 0 7 A G\n"))
