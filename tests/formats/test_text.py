import bz2
import gzip
import lzma
import struct
import zlib
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from ldscope.errors import InputError
from ldscope.formats import lines, text
from ldscope.formats.text import Column, open_table

TYPES = {"SNP": pl.String, "BP": pl.Int64, "Z": pl.Float64}


def read(path):
    table = open_table(path, TYPES)
    return table.read({name: Column(table.require(name), t) for name, t in TYPES.items()}).rows()


def bgzip(data, block_size=60):
    def block(part):
        body = zlib.compress(part, wbits=-15)
        head = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(body) + 25)
        return head + body + struct.pack("<II", zlib.crc32(part), len(part))

    parts = [data[i : i + block_size] for i in range(0, len(data), block_size)]
    return b"".join(map(block, [*parts, b""]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("text")


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="table.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


ROWS = st.lists(
    st.tuples(
        st.text("rsx^019:_é*", min_size=1, max_size=6),
        st.integers(0, 3 * 10**9),
        st.none() | st.integers(-(10**6), 10**6).map(lambda i: i / 10**4),
    ),
    max_size=25,
)


@st.composite
def savings(draw):
    """Rows, and the bytes of one usual way to save them."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    rows = draw(ROWS)
    separator = pick("\t", " ", "   ", " \t", ",", ", ", ";")
    spaced = separator.startswith(" ")
    missing = pick("NA", ".", "nan", "#N/A", "null", "NA" if spaced else "")
    mark = pick(".", "." if "," in separator else ",")
    case, quote = pick(str.upper, str.lower, str.title), pick("", '"')
    order, indent = draw(st.permutations(range(4))), pick("", "  " if spaced else "")
    tail = pick("", separator)

    def line(*cells):
        return indent + separator.join(quote + cells[i] + quote for i in order) + tail

    body = [
        line(snp, str(bp), missing if z is None else f"{z:.4f}".replace(".", mark), "other")
        for snp, bp, z in rows
    ]
    for _ in range(draw(st.integers(0, 2))):
        body.insert(draw(st.integers(0, len(body))), pick("", separator * 3, "# a remark"))
    above = pick([], ["##format=1"], ["Table 1. SNP results, by BP", ""], ["# SNP: the ID"])
    header = pick("", "#") + line(*map(case, [*TYPES, "note"]))
    end = pick("\n", "\r\n", "\r")
    content = pick("", "\ufeff") + end.join([*above, header, *body]) + pick(end, "")
    return rows, pick(bytes, gzip.compress, bgzip, bz2.compress)(content.encode())


@settings(max_examples=200)
@given(savings(), st.sampled_from([7, 100, 1 << 20]))
def test_any_usual_saving_reads_the_same(folder, saving, batch_bytes):
    rows, content = saving
    path = folder / "any [1]*?.txt"
    path.write_bytes(content)
    with mock.patch.object(text, "BATCH_BYTES", batch_bytes):
        assert read(path) == rows


def compressed(folder, suffix, content):
    path = folder / f"table.{suffix}"
    if suffix == "bgz":
        path.write_bytes(bgzip(content))
    else:
        with xopen(path, "wb", threads=0) as file:
            file.write(content)
    return path


CONTENT = b"SNP\tBP\tZ\n" + b"".join(b"rs%d\t%d\t0.5\n" % (i, i * 37) for i in range(20))


@pytest.mark.parametrize("suffix", ["gz", "bgz", "bz2", "xz", "zst"])
def test_every_truncation_is_refused(folder, suffix):
    path = compressed(folder, suffix, CONTENT)
    assert read(path) == [(f"rs{i}", i * 37, 0.5) for i in range(20)]
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read(path)


@given(st.integers(20, 400_000))
@settings(max_examples=20)
def test_a_changed_byte_is_called_damage_not_a_bad_value(folder, position):
    content = bytearray(gzip.compress(b"SNP\tBP\tZ\n" + b"rs1\t2\t0.5\n" * 50_000, 0))
    content[position] ^= 0x40
    (folder / "changed.gz").write_bytes(content)
    with mock.patch.object(text, "BATCH_BYTES", 1 << 16), pytest.raises(InputError, match="damag"):
        read(folder / "changed.gz")


def test_content_and_not_the_suffix_decides_on_compression(saved):
    assert read(saved(CONTENT, "plain.gz")) == read(saved(lzma.compress(CONTENT), "packed.txt"))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("SNP\tBP\tZ\nrs1\t1e+05\t\N{MINUS SIGN}2\n", [("rs1", 100_000, -2)]),
        ("SNP\tBP\tZ\nrs1\t1,234\t0.5\n", [("rs1", 1234, 0.5)]),
        ("SNP;BP;Z\nrs1;1.234;0,5\nrs2;7;1,234\n", [("rs1", 1234, 0.5), ("rs2", 7, 1.234)]),
        ('SNP,BP,Z\n"a,""b",1,"0,5"\n', [('a,"b', 1, 0.5)]),
        ('SNP\tBP\tZ\na"b\t1\t2\nc"d\t3\t4\n', [('a"b', 1, 2), ('c"d', 3, 4)]),
        ('"SNP" "BP" "Z"\n"1" "rs1" 5 2\n"2" "rs2" 6 3\n', [("rs1", 5, 2), ("rs2", 6, 3)]),
        ("SNP\tBP\tZ\na\t1\t2\nb 3 4\nc\t5\t6\n", [("a", 1, 2), ("b", 3, 4), ("c", 5, 6)]),
        ("SNP\tBP\tZ\na\t1\t2\nSNP\tBP\tZ\nb\t3\t4\n", [("a", 1, 2), ("b", 3, 4)]),
        ("SNP\tBP\tZ\na\nNA\t3\t4\n", [("a", None, None), ("NA", 3, 4)]),
        ("SNP BP Z\na  2\nb 3 4\n\n", [("a", None, 2), ("b", 3, 4)]),
    ],
)
def test_awkward_cells(saved, content, rows):
    assert read(saved(content)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n\nSNP\tBP\tZ\na\t1\t2\n\nb\t2\toops\n", "'oops' for Z on line 6"),
        ("SNP\tBP\tZ\na\t1.5\t2\n", "'1.5' for BP on line 2, where a whole number"),
        ("SNP\tBP\tZ\na\t1\t1,234\n", "'1,234' for Z on line 2.*decimal point"),
        ("SNP\tBP\tZ\na\t1\t2\nb\t1", "2 fields on line 3.*truncated"),
        ("SNP\tBP\tZ\tX\na\t1\t2\t3\t4\nb\t1\t2\nc\t1\t2\t3\nd\t1\t2\t3\n", "5 fields on line 2"),
        ("SNP\tBP\tZ\tz\na\t1\t2\t3\n", "more than one column named Z"),
        ("SNP\tBP\na\t1\n", r"no Z column \(found: SNP, BP\)"),
        ("\n\n", "empty"),
        ("SNP\tBP\tZ\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_errors_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_line_numbers_run_across_batches(saved):
    path = saved(CONTENT + b"\nrs\t1\tx\n")
    with mock.patch.object(text, "BATCH_BYTES", 50), pytest.raises(InputError, match="line 23"):
        read(path)


def test_an_endless_line_is_refused(saved):
    with mock.patch.object(lines, "MAX_LINE_BYTES", 1000), pytest.raises(InputError, match="line"):
        read(saved("x" * 100_000))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="folder"):
        read(tmp_path)


def test_mixed_decimal_marks_are_read_only_where_they_are_clear(saved):
    content = "SNP\tBP\tZ\tP\na\t1\xa0000\t0,5\t1.5e-8\n"
    assert read(saved(content)) == [("a", 1000, 0.5)]
    with pytest.raises(InputError, match="'1,234' for Z on line 3"):
        read(saved(content + "b\t2\t1,234\t0.5\n"))
