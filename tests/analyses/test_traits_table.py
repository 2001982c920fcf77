"""`--traits`: each trait with its own name, N, columns and prevalences."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ldscope

TABLES = {
    "tabs": "name\tpath\tn\tcolumns\tsample_prevalence\tpopulation_prevalence\tpanel\n"
    "001\tgwas/a b.tsv\t5000\tZ=wald SNP=tag\t\t\t\nNA\tgwas/b.tsv\t\t\t0.3\t0.05\t\n",
    "a spreadsheet": "\ufeffName,Path,N,Columns,Notes,Samp_prev,Pop_prev,\r\n"
    '001,gwas/a b.tsv,5000,Z=wald SNP=tag,"old, but fine",,,\r\n'
    "NA,gwas/b.tsv,,,,0.3,0.05,\r\n,,,,,,,\r\n",
    "decimal commas": "name;path;n;columns;sample_prevalence;population_prevalence\n"
    "001;gwas/a b.tsv;5000;Z=wald SNP=tag;;\nNA;gwas/b.tsv;;;0,3;0,05\n",
    "write.csv": '"","name","path","n","columns","sample_prevalence","population_prevalence"\n'
    '"1","001","gwas/a b.tsv",5e+03,"Z=wald SNP=tag",NA,NA\n"2","NA","gwas/b.tsv",NA,NA,0.3,0.05\n',
    "write.table": '"name" "path" "n" "columns" "sample_prevalence" "population_prevalence"\n'
    '"1" "001" "gwas/a b.tsv" 5000 "Z=wald SNP=tag" NA NA\n"2" "NA" "gwas/b.tsv" NA NA 0.3 0.05\n',
    "padded by hand": "name, path, n, columns, sample_prevalence, population_prevalence\n"
    "001, gwas/a b.tsv, 5000, Z=wald SNP=tag, ,\nNA, gwas/b.tsv, , , 0.3, 0.05\n",
}
PREVALENCES = {"sample_prevalence": [None, 0.3], "population_prevalence": [None, 0.05]}


@pytest.fixture(scope="module")
def home(every_fit, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("traits") / "gwas").mkdir()
    a, b = every_fit.traits.values()
    a.rename({"Z": "wald", "SNP": "tag"}).write_csv(folder / "a b.tsv", separator="\t")
    b.write_csv(folder / "b.tsv", separator="\t")
    return folder.parent


def check(every_fit, name, table):
    """The table must give what frames that were put right by hand give."""
    fit, (a, b) = every_fit.by_name[name], every_fit.traits.values()
    found, expected = (
        fit(traits=table),
        fit({"001": a.with_columns(N=5000), "NA": b}, **PREVALENCES),
    )
    assert not found.failures
    for key, rows in expected.tables.items():
        assert_frame_equal(found.tables[key], rows)


def written(home, text):
    (path := home / "traits.txt").write_bytes(text.encode())
    return path


@pytest.mark.parametrize("name", ["rg", "celltypes", "pairs", "interactions", "fit"])
def test_every_fit_takes_a_table(every_fit, home, name):
    check(every_fit, name, written(home, TABLES["tabs"]))


@pytest.mark.parametrize("form", TABLES)
def test_a_table_as_people_save_it(every_fit, home, form):
    check(every_fit, "h2", written(home, TABLES[form]))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_frame_has_paths_from_the_working_folder(every_fit, home, monkeypatch, kind):
    monkeypatch.chdir(home)
    as_path = Path if kind is pd.DataFrame else str
    cells = {"name": ["001", "NA"], "path": [as_path("gwas/a b.tsv"), as_path(home / "gwas/b.tsv")]}
    cells |= {"n": [5000.0, float("nan")], "columns": ["Z=wald SNP=tag", None]}
    check(every_fit, "h2", kind(cells | PREVALENCES))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,file\na,gwas/b.tsv\n", "no column path"),
        ("name,path\n", "No summary statistics|no rows|empty"),
        ("name,path\na,gwas/b.tsv\nA,gwas/b.tsv\n", "two traits named A"),
        ("name,path,n\na,,5\n", "lacks its name or its path"),
        ("name,path,n\na,gwas/b.tsv,many\n", "'many' for n"),
        ("name,path,n\na,gwas/b.tsv,-5\n", "above 0"),
        ("name,path,prevalence\na,gwas/b.tsv,0.1\n", "would be ignored"),
        ("name,path,pop_prev,population_prevalence\na,gwas/b.tsv,0.1,0.2\n", "Keep one"),
        ("name,path,pop_prev\na,gwas/b.tsv,5\n", "between 0 and 1"),
        ("name,path,columns\na,gwas/b.tsv,wald\n", "as in Z=wald"),
        ("name,path,panel\na,gwas/b.tsv,eur.bed\n", "Leave it empty"),
    ],
)
def test_a_bad_table_is_refused(every_fit, home, text, message):
    with pytest.raises(ldscope.InputError, match=message):
        every_fit.h2(traits=written(home, text))


def test_a_missing_file_loses_only_its_trait_and_files_do_not_go_with_a_table(every_fit, home):
    table = written(home, "name,path\ngone,gwas/c.tsv\nb,gwas/b.tsv\n")
    result = every_fit.h2(traits=table)
    assert (list(result.failures), result.summary["trait"].to_list()) == (["gone"], ["b"])
    with pytest.raises(ldscope.InputError, match="not both"):
        every_fit.h2(home / "gwas/b.tsv", traits=table)


def test_without_a_table_names_tell_files_apart(every_fit, tmp_path):
    files = [tmp_path / f"bmi.x.{sex}.gz" for sex in ("females", "males")]
    for trait, file in zip(every_fit.traits.values(), files, strict=True):
        trait.write_csv(file, separator="\t", compression="gzip", check_extension=False)
    assert every_fit.rg(files).rg["trait1", "trait2"].row(0) == ("bmi_females", "bmi_males")
