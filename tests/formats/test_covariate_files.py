"""Files of covariates as people have them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldscope.errors import InputError
from ldscope.formats.covariates import read_covariates

PANEL = pl.DataFrame({"FID": ["f1", "f2", "f3"], "IID": ["a", "b", "c"]})
VALUES = [[0.5, 1], [-0.25, 2], [0.125, 1]]


def read(folder, text, panel=PANEL, wanted=None):
    (folder / "c.txt").write_text(text)
    everyone = np.ones(len(panel), bool)
    return read_covariates(folder / "c.txt", panel, np.array(wanted) if wanted else everyone)


@pytest.mark.parametrize(
    "text",
    [
        "f1 a 0.5 1\nf2 b -0.25 2\nf3 c 0.125 1\n",
        "c 0.125 1\na 0.5 1\nb -0.25 2\n",
        "a a 0.5 1\nb b -0.25 2\nc c 0.125 1\n",
        "#FID\tIID\tPC1\tPC2\nf1\ta\t0.5\t1\nf2\tb\t-0.25\t2\nf3\tc\t0.125\t1\n",
        "#IID\tSID\tPC1\tPC2\na\t7\t0.5\t1\nb\t8\t-0.25\t2\nc\t9\t0.125\t1\n",
        "FID IID COV1 COV2 \nf1 a 0.5 1 \nf2 b -0.25 2 \nf3 c 0.125 1 \nf9 z oops NA \n",
        "pc1,eid,sex\r\n0.125,c,1\r\n\r\n5e-1,a,1\r\n-0.25,b,2\r\n",
        '"","IID","x","y"\n"1","a",0.5,1\n"2","b",-0.25,2\n"3","c",0.125,1\n',
        '"","PC1","PC2"\n"a",0.5,1\n"b",-0.25,2\n"c",0.125,1\n',
        "person;x;y\na;0,5;1\nb;-0,25;2\nc;0,125;1\n",
        "IID,x,y,note\na,0.5,1,\nb,-0.25,2,\nb,-0.25,2,\nc,0.125,1,NA\n",
        "f1_a 0.5 1\nf2_b -0.25 2\nf3_c 0.125 1\n",
    ],
)
def test_layouts_give_the_same_covariates(tmp_path, text):
    covariates = read(tmp_path, text)
    assert covariates.used.all()
    assert covariates.values.tolist() == VALUES


def test_a_second_column_of_whole_numbers_is_not_taken_for_iids(tmp_path):
    panel = pl.DataFrame({"FID": "0", "IID": ["1", "2", "3"]})
    assert read(tmp_path, "1 2\n2 1\n3 1\n", panel).values.tolist() == [[2], [1], [1]]


@pytest.mark.parametrize("row", ["b NA 2\n", "b -9 2\n", "b 1 -9.0\n", "b nan 2\n", ""])
def test_people_who_lack_a_covariate_are_left_out(tmp_path, caplog, row):
    covariates = read(tmp_path, f"IID x y\na 0.5 1\n{row}c 0.125 1\n")
    assert covariates.used.tolist() == [True, False, True]
    assert covariates.values.tolist() == VALUES[::2]
    assert "1 of the 3 people are left out" in caplog.text


def test_categories_become_indicators(tmp_path):
    sites = ["Leeds", "bury", "Oxford", "NONE", "leeds", "-9", "Bury", "\uff2fxford"]
    panel = pl.DataFrame({"FID": "0", "IID": list("abcdefgh")})
    rows = "".join(f"{person},{site}\n" for person, site in zip("abcdefgh", sites, strict=True))
    covariates = read(tmp_path, f"IID,^site$\n{rows}", panel)
    assert covariates.names == ("^site$=leeds", "^site$=oxford")
    assert covariates.values.T.tolist() == [[1, 0, 0, 1, 0, 0], [0, 0, 1, 0, 0, 1]]


def test_only_the_kept_people_matter(tmp_path):
    covariates = read(tmp_path, "a 1\nb oops\nc 3\n", wanted=[True, False, True])
    assert covariates.values.tolist() == [[1], [3]]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("x 1\ny 2\n", "no one who is in the panel"),
        ("IID PC1\n", "no one who is in the panel"),
        ("f1 a\nf2 b\n", "no covariates"),
        ("IID PC1\na 1\nb 2\nb 3\n", "rows that differ for f2 b"),
        ("IID PC1\na 1\nb 2.x\nc 3\n", "'2.x' in PC1, for f2 b"),
        ("IID PC1\na 1\nb inf\nc 3\n", "'inf' in PC1"),
        ("IID name\na Al\nb Bo\nc Cy\n", "3 different words in name"),
        ("IID x y\na 1 NA\nb NA 2\n", "No one has every covariate"),
    ],
)
def test_faults_are_named(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        read(tmp_path, text)


def test_an_iid_in_two_families_needs_its_fid(tmp_path):
    with pytest.raises(InputError, match="fits several people"):
        read(tmp_path, "IID x\na 1\n", PANEL.with_columns(IID=pl.lit("a")))


@given(
    st.lists(st.floats(-8, 8, allow_subnormal=False), min_size=6, max_size=6),
    st.permutations(range(3)),
    st.sampled_from(" \t,;"),
    st.booleans(),
    st.booleans(),
)
@settings(max_examples=25)
def test_any_numbers_come_back(tmp_path_factory, numbers, order, separator, header, family):
    values = np.reshape(numbers, (3, 2)).tolist()
    rows = [["FID", "IID", "u", "v"]] * header
    rows += [[*PANEL.row(i), *map(repr, values[i])] for i in order]
    text = "".join(separator.join(row[not family :]) + "\n" for row in rows)
    assert read(tmp_path_factory.mktemp("c"), text).values.tolist() == values
