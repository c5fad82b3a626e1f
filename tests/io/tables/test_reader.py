import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, strategies as st

from omics import InputError
from omics.core import cells as values
from omics.core.cells import as_numbers
from omics.core.outputs import write_table
from omics.io.matrices import read_matrix
from omics.io.tables import layout, records, regular
from omics.io.tables.reader import read_table

CLEAN = "id\tsex\tsize\tdays\n007\tMale\t4.5\t1287\n012\tFemale\tNA\t66\n013\tMale\t2.25\t729\n020\tMale\t3\t80\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "012", "013", "020"],
        "sex": ["Male", "Female", "Male", "Male"],
        "size": [4.5, np.nan, 2.25, 3],
        "days": [1287, 66, 729, 80],
    }
)
SAME = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "spaces": CLEAN.replace("\t", " "),
    "german": CLEAN.replace("\t", ";").replace(".", ",").replace("1287", "1.287"),
    "french": CLEAN.replace(".", ",").replace("1287", "1\u202f287"),
    "thousands": CLEAN.replace("\t", ",").replace("1287", '"1,287"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "quoted": "".join('"' + line.replace("\t", '","') + '"\n' for line in CLEAN.splitlines()),
    "comments": "#a\tb\tc\td\n#1\t1\t1\t1\n" + CLEAN + "# the end\n",
    "title and comments": "Our study\n#a\tb\tc\td\n#1\t1\t1\t1\n" + CLEAN,
    "commented header": "## version 2\n#" + CLEAN,
    "title": "Our study\t\t\t\n\t\t\t\nExported\ttoday\t\t\n" + CLEAN,
    "groups": "Patient\t\tTumour\tOutcome\n" + CLEAN,
    "units": CLEAN.replace("days\n", "days\n\t\tcm\td\n"),
    "empty rows": CLEAN.replace("66\n", "66\n\n \n\t\t\t\n") + "\t\t\t\n",
    "totals": CLEAN + "Total\t\t9.75\t2162\n",
    "trailing separator": CLEAN.replace("\n", "\t\n"),
    "padding": CLEAN.replace("\t", " \t "),
    "joined files": CLEAN.replace("66\n", "66\nid\tsex\tsize\tdays\n"),
    "labels": CLEAN.replace("013\tMale", "013\tMALE."),
    **{marker: CLEAN.replace("NA", marker) for marker in ("", "'--", "[Not Available]", "#N/A", "?", "-", "unknown")},
}


@pytest.mark.parametrize("variant", SAME)
def test_a_table_reads_the_same_however_it_was_saved(write, variant):
    pd.testing.assert_frame_equal(read_table(write("t.csv", SAME[variant])), EXPECTED)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_containers_are_known_by_their_contents(tmp_path, name):
    getattr(EXPECTED, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(name[2:], "to_csv"))(
        tmp_path / name, index=False
    )
    pd.testing.assert_frame_equal(read_table((tmp_path / name).rename(tmp_path / "renamed.txt")), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a\tb\n", "no rows"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 5\n", "Git LFS pointer"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated"),
        (CLEAN[:-6], "truncated"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        (CLEAN.replace("size", "days"), "two different columns named 'days'"),
        (CLEAN.replace("Female", '"Female'), "quotation marks"),
        (CLEAN.replace("\t66", "\t66\t5"), "'012' has 5 fields"),
        ("id;days\na;1,287\nb;66\n", "'1,287' could be"),
        ("id;days\na;1.287\nb;729\n", "'1.287' could be"),
    ],
)
def test_bad_files_are_refused_with_the_cause(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write("t.tsv", content))


def test_words_that_look_like_gaps_stay_words(write):
    table = read_table(write("t.tsv", "ref\tresult\tgenotype\n-\tNone\tAa\nA\tNorm\tAA\nA\tNorm\tAA\nA\tNorm\tAA\n"))
    assert table.iloc[0].tolist() == ["-", "None", "Aa"]


def test_a_first_patient_without_numbers_is_not_taken_for_a_header(write):
    assert read_table(write("t.tsv", "id\tage\na\t>89\nb\t50\nc\t60\nd\t70\n"))["age"].tolist()[0] == ">89"


def test_row_names_as_r_writes_them(write):
    table = read_table(write("t.txt", '"a" "b"\n"x" 1 2\n"y" 3 4\n'))
    assert table.to_dict("list") == {"column_1": ["x", "y"], "a": [1, 3], "b": [2, 4]}


def test_text_among_numbers_is_named():
    with pytest.raises(InputError, match="column 'age' holds 'about 60'"):
        as_numbers(pd.Series(["50", None, "about 60"], name="age"))


words = st.from_regex(r"'{0,2}[=@+-]?w[a-z0-9,;\"\t\n é]{0,6}z", fullmatch=True)


@given(st.lists(st.tuples(words, st.floats(-1e9, 1e9), st.integers(-5, 10**9)), min_size=1, max_size=8))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("t") / "t.tsv"
    table = pd.DataFrame(rows, columns=["word", "=real", "whole"])
    write_table(table, path)
    pd.testing.assert_frame_equal(read_table(path), table, check_dtype=False)


@given(st.integers(1, 150), st.integers(1, 6), st.sampled_from("\t,;"))
def test_matrices_equal_pandas_across_blocks(tmp_path_factory, rows, columns, separator):
    drawn = np.random.default_rng(rows).normal(size=(rows, columns)).astype(np.float32)
    drawn[drawn > 1.5] = np.nan
    table = pd.DataFrame(drawn, [f"g{n}" for n in range(rows)], [f"s{n}" for n in range(columns)]).rename_axis("gene")
    path = tmp_path_factory.mktemp("m") / "m.csv"
    table.to_csv(path, sep=separator, decimal="," if separator == ";" else ".")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "_BLOCK_CELLS", 50)
        patch.setattr(records, "BATCH_CHARACTERS", 200)
        patch.setattr(regular, "BLOCK_BYTES", 200)
        pd.testing.assert_frame_equal(read_matrix(path), table)


@pytest.mark.parametrize("name", ["diabetes130.csv.gz", "tcga_cdr.csv.gz", "wpbc.csv"])
def test_numbers_of_real_tables_equal_pandas(shared, name):
    theirs = pd.read_csv(shared / "tabular" / name, low_memory=False).select_dtypes("number")
    pd.testing.assert_frame_equal(read_table(shared / "tabular" / name)[theirs.columns], theirs)


@pytest.mark.parametrize(
    "ending", ["", "Total\t7\t9\n", "\t\t\n", "# the end\n", "# checked\t\t\n", " \t\t\n", "gene\t1\t2\n"]
)
def test_late_edits_of_a_long_matrix_do_not_become_rows(write, ending):
    rows = "".join(f"g{n}\t{n}\t0.5\n" for n in range(300))
    matrix = read_matrix(write("m.tsv.gz", "gene\t1\t2\n" + rows + ending))
    assert matrix["1"].to_dict() == {f"g{n}": n for n in range(300)}


def test_identifiers_that_look_like_powers_of_ten_stay_text(write):
    table = read_table(write("t.tsv", "well\tdose\n1E5\t1e+05\n2E10\t1.5E3\n"))
    assert table.to_dict("list") == {"well": ["1E5", "2E10"], "dose": [100_000, 1500]}


cells = st.sampled_from(["a", "b", "1", "2.5", "", " ", "NA", "#x", "Total", "id", '"q"', '"a\tb"', '"c\nd"', "'=1"])
cells |= st.sampled_from(["1.234", "729", "1,5", "007", "1e-05", "-0", "2.0"])


@given(st.lists(st.lists(cells, min_size=2, max_size=4), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n", ""]))
def test_the_quick_way_reads_what_the_careful_way_does(tmp_path_factory, rows, ending):
    path = tmp_path_factory.mktemp("t") / "t.tsv"
    path.write_bytes(("id\tx\ty\nk\t1\t2\n" + "\n".join(map("\t".join, rows)) + ending).encode())

    def read():
        try:
            return read_table(path).to_csv()
        except InputError as error:
            return str(error)

    quick = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regular, "_MOST_COLUMNS", 0)
        patch.setattr(values, "_SHORT_COLUMN", 0)
        assert read() == quick


def test_a_repeated_name_that_decides_nothing_is_numbered(write):
    table = read_table(write("t.tsv", "id\tnote\tnote\na\tx\ty\n"))
    assert table.to_dict("list") == {"id": ["a"], "note.1": ["x"], "note.2": ["y"]}


def test_a_sheet_can_be_named_and_a_readme_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, table in {"README": EXPECTED[:1], "Cases": EXPECTED, "Later visits": EXPECTED[:2]}.items():
            table.to_excel(book, sheet_name=name, index=False)
    assert [len(read_table(tmp_path / f"book.xlsx{sheet}")) for sheet in ("", "#later visits", "#README")] == [4, 2, 1]
    with pytest.raises(InputError, match="It has: README, Cases"):
        read_table(tmp_path / "book.xlsx#x")


@pytest.mark.parametrize("suffix", ["dta", "sav", "xpt"])
def test_tables_of_stata_spss_and_sas(tmp_path, suffix):
    path, coded = tmp_path / f"t.{suffix}", EXPECTED.assign(sex=[1, 2, 1, 1])
    if suffix == "xpt":
        pyreadstat.write_xport(EXPECTED, path)
    else:
        getattr(pyreadstat, f"write_{suffix}")(coded, path, variable_value_labels={"sex": {1: "Male", 2: "Female"}})
    pd.testing.assert_frame_equal(read_table(path), EXPECTED, check_dtype=False)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="truncated"):
        read_table(path)


numbers = st.sampled_from(["1", "2.5", "-0", "1e-05", "", "NA", "null", "inf", "3.", " 4", '"5"', "x", "1\t2", "6\r"])
labels = st.sampled_from(["a", '"b"', '"c""d"', '"e', "", "#x", "Total", "gene", "é", '"f\tg"'])


@given(
    st.lists(st.tuples(labels, numbers, numbers), min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from("\t,"),
)
def test_the_quick_way_reads_a_matrix_as_the_careful_way_does(tmp_path_factory, rows, newline, separator):
    path = tmp_path_factory.mktemp("m") / "m.tsv"
    rows = [("gene", "s", "t"), *[("k", "1", "2.5")] * 3, *rows]
    lines = ["\t".join([label, *(["7"] * 3 if n else "uvw"), *cells]) for n, (label, *cells) in enumerate(rows)]
    path.write_bytes(newline.join(lines).replace("\t", separator).encode())

    def read():
        try:
            return read_matrix(path).to_csv()
        except InputError as error:
            return str(error)

    quick = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regular, "_MOST_LINES_ABOVE", 0)
        assert read() == quick
