"""Names, labels and dictionary entries are spelt as in public SEER*Stat exports. The rows are made up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from omics import InputError
from omics.classification import prepare_task
from omics.io.formats.seer import read_case_listing, tidy_seer

NAMES = ["Age recode with <1 year olds", "Regional nodes positive (1988+)", "Grade", "Survival months"]
NAMES += ["Vital status recode (study cutoff used)"]


def test_seer_labels(tmp_path):
    rows = ['"65-69 years",02,Blank(s),0012,Dead', '"85+ years",98,II,0080,Alive', '"00 years",00,III,Unknown,Dead']
    (tmp_path / "export.txt").write_text("\r\n".join([",".join(f'"{name}"' for name in NAMES), *rows * 6]))
    table = read_case_listing(tmp_path / "export.txt")
    expected = [[67, 2, 12], [85, np.nan, 80], [0, 0, np.nan]]
    assert np.array_equal(table.select_dtypes("number").head(3), expected, equal_nan=True)
    assert table["Grade"].isna().sum() == 6
    assert prepare_task(table, NAMES[-1], time="Survival months", horizon=1826, keep=NAMES[:1]).y.tolist() == [1, 0] * 6


def test_seer_histology_is_a_category_and_a_stray_age_an_error():
    table = pd.DataFrame({NAMES[0]: ["65 years", "70", "Unknown"], "Histologic Type ICD-O-3": [8140, 8500, np.nan]})
    assert tidy_seer(table).fillna(0).to_numpy().tolist() == [[65, "code 8140"], [70, "code 8500"], [0, 0]]
    with pytest.raises(InputError, match="'old', which is not an age"):
        tidy_seer(table.replace("Unknown", "old"))


def test_seer_codes_need_their_dictionary(tmp_path):
    (tmp_path / "export.txt").write_text("14\t2\t.\t12\t0\n18\t99\t2\t9999\t1\n")
    lines = ["[Export Options]", "Variable format=numeric", "Variable names included=false", "[Life Page Variables]"]
    lines += [f"Var{number}Name={name}" for number, name in enumerate(NAMES, 1)]
    lines += [f"[Format={NAMES[0]}]", '14="65-69 years"', '18="85+ years"', f"[Format={NAMES[-1]}]", '0="Dead"']
    (tmp_path / "export.dic").write_text("\r\n".join([*lines, '1="Alive"']))
    table = read_case_listing(tmp_path / "export.dic")
    assert table.fillna(-1).to_numpy().tolist() == [[67, 2, -1, 12, "Dead"], [85, -1, 2, -1, "Alive"]]
    (tmp_path / "bare.txt").write_text("\t".join(NAMES) + "\n14\t2\t1\t12\t0\n")
    with pytest.raises(InputError, match="holds codes"):
        read_case_listing(tmp_path / "bare.txt")


CAUSE = "SEER cause-specific death classification"
LISTING = {
    "Patient ID": ["00000011", "00000012", "00000013", "00000014"],
    "Age recode with single ages and 90+": ["07 years", "90+ years", "61 years", "70 years"],
    "Tumor Size Over Time Recode (1988+)": [
        *("000 (no evidence of primary tumor)", "990 (microscopic focus)", "025"),
        "Unknown or size unreasonable (includes any tumor sizes 401-989)",
    ],
    "CS tumor size (2004-2015)": ["992", "888", "Blank(s)", "110"],
    "Time from diagnosis to treatment in days recode": ["000", "731+ days", "Unable to calculate", "030"],
    "Year of follow-up recode": ["2019", "2020", "2021", "2022"],
    "Survival months": ["0003", "0100", "0004", "Unknown"],
    "CS Tumor Size/Ext Eval (2004-2015)": ["3", "9", "0", "Blank(s)"],
    CAUSE: [
        *("Dead (attributable to this cancer dx)", "Alive or dead of other cause"),
        *("Dead (missing/unknown COD)", "N/A not seq 0-59"),
    ],
}


@pytest.mark.parametrize(("separator", "header", "name"), [(",", True, "export.csv"), ("\t", False, "export.txt.gz")])
def test_a_case_listing_with_its_dictionary(tmp_path, separator, header, name):
    pd.DataFrame(LISTING).to_csv(tmp_path / name, sep=separator, header=header, index=False, lineterminator="\r\n")
    lines = ["[System]", r"Output filename=C:\export", "", "[Session Options]", "Type=Case Listing", "[Export Options]"]
    lines += ["Variable format=labels", f"Variable names included={str(header).lower()}", "[Variables]"]
    lines += [f"Var{at}Name={column}\r\nVar{at}DisplayType=Formatted" for at, column in enumerate(LISTING, 1)]
    (tmp_path / "export.dic").write_text("\r\n".join(lines))
    table = read_case_listing(tmp_path / "export.dic")
    expected = [[7, 90, 61, 70], [0, 0.5, 25, -1], [15, -1, -1, 110], [0, 731, -1, 30], [2019, 2020, 2021, 2022]]
    assert table.select_dtypes("number").fillna(-1).T.to_numpy().tolist() == [*expected, [3, 100, 4, -1]]
    assert table[CAUSE].notna().tolist() == [True, True, False, False]
    later = {"Year of follow-up recode": 2000 + np.arange(40) % 9, "Survival months": np.arange(40) * 3}
    task = prepare_task(pd.concat([table] * 10).assign(**later), CAUSE, horizon=1826, keep=[[*LISTING][1]])
    assert (task.outcome.time, task.y.sum()) == ("Survival months", 5)


def test_the_users_own_size_groups_are_kept():
    table = pd.DataFrame({"Race recode": "White", "Tumor size": ["<=2 cm", "2-5 cm", ">5 cm"]})
    assert tidy_seer(table).equals(table)


LINES = ["[Variables]", "[Format=a]", "[", "Var1Name=a", "Var2Name=a", "Var2Name", " 1", "1=", "=", "%(a)s", "\0", "é"]
LINES += ["Variable format=numeric", "Variable names included=true", "Var2Name=Survival months"]


@given(st.lists(st.sampled_from(LINES), max_size=8))
def test_any_dictionary_is_read_or_refused(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("seer")
    (folder / "export.txt").write_text("1\t2\n3\t4\n5\t6\n")
    (folder / "export.dic").write_text("\n".join(["[System]", *lines]))
    try:
        table = read_case_listing(folder / "export.txt")
    except InputError as error:
        assert "export.dic" in str(error)
    else:
        assert table.shape[1] == 2
