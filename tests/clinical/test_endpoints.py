import pandas as pd
import pytest

from omics import InputError, read_cohort
from omics.io.folder import write_cohort
from omics.io.formats.h5mu import from_mudata


@pytest.mark.parametrize(
    "text",
    [
        "patient,OS,OS.time\nA,1,365.25\nB,0,730.5\n",
        "Patient Id,Os Status,Os Months\nA,1:DECEASED,12\nB,0:LIVING,24\n",
        "PATIENT_ID,OS_STATUS,OS_MONTHS\nA,DECEASED,12\nB,LIVING,24\n",
        "patient,Overall Survival Status,Overall Survival (Months)\nA,Dead,12\nB,Alive,24\n",
        "id,os_event,os_years\nA,TRUE,1\nB,FALSE,2\n",
        "id,days,status\nA,365.25,1.0\nB,730.5,0.0\n",
        "id,survival_months,vital_status\nA,12,dead\nB,24,alive\n",
        "sample,_PATIENT,_OS_IND,_OS\nA1,A,1,365.25\nA2,A,1,365.25\nB1,B,0,730.5\n",
        "patient,vital_status,days_to_death,days_to_last_followup\nA,Dead,365.25,100\nB,Alive,,730.5\n",
        "icgc_donor_id,donor_vital_status,donor_survival_time,donor_interval_of_last_followup\n"
        "A,deceased,365.25,100\nB,alive,,730.5\n",
        "patient,OS,OS.time\n,,months\nA,1,12\nB,0,24\nC,,\nD,,\n",
    ],
)
def test_every_spelling_of_survival_gives_days(write, text):
    outcome = read_cohort(write("clinical.csv", text)).outcome("OS")
    assert outcome.to_dict("index") == {"A": {"time": 365.25, "event": True}, "B": {"time": 730.5, "event": False}}


def test_other_pairs_of_columns_are_not_endpoints(write):
    text = "patient,smoking,smoking_years,drug_status,drug_months\nA,1,20,current,3\nB,0,0,never,0\n"
    assert not read_cohort(write("clinical.csv", text)).endpoints


def test_unusable_outcomes_are_listed_and_their_patients_stay(write):
    text = "sample,patient,OS,OS.time\na,A,1,-5\nb,B,1,\nc,C,,9\nd1,D,1,9\nd2,D,0,9\ne,E,0,9\n"
    cohort = read_cohort(write("clinical.csv", text))
    assert len(cohort) == 5
    assert list(cohort.outcome("OS").index) == ["E"]
    assert dict(zip(cohort.exclusions["patient"], cohort.exclusions["reason"], strict=True)) == {
        "A": "OS has a negative time",
        "B": "OS has an event but no time",
        "C": "OS has a time but no usable status",
        "D": "OS differs between the patient's rows",
    }


def test_contradictions_are_reported(write):
    text = (
        "patient,OS,OS.time,OS_STATUS,OS_MONTHS,PFI,PFI.time,vital_status\n"
        "fine,1,304,1:DECEASED,10,1,200,Dead\nmonths,1,304,1:DECEASED,20,1,200,Dead\n"
        "late,1,304,1:DECEASED,10,1,400,Dead\nstatus,0,304,0:LIVING,10,1,200,Dead\n"
    )
    cohort = read_cohort(write("clinical.csv", text))
    assert sorted(cohort.conflicts["patient"]) == ["late", "months", "status"]
    assert set(cohort.outcome("OS")["time"]) == {304}
    assert any("contradict each other: 3" in note for note in cohort.notes)


GDC = (
    "cases.case_id\tcases.submitter_id\tdemographic.vital_status\tdemographic.days_to_death\t"
    "diagnoses.days_to_last_follow_up\tdiagnoses.diagnosis_is_primary_disease\tdiagnoses.ajcc_pathologic_stage\n"
    "1\tA\tAlive\t'--\t'--\tfalse\tStage IV\n1\tA\tAlive\t'--\t100\ttrue\tStage I\n"
    "2\tB\tDead\t500\t90\ttrue\tStage II\n3\tC\tAlive\t40\t90\ttrue\tStage II\n"
)


def test_gdc_uses_the_latest_follow_up_and_the_primary_diagnosis(write):
    header = "cases.submitter_id\tfollow_ups.days_to_follow_up\tfollow_ups.days_to_recurrence\n"
    write("follow_up.tsv", header + "A\t900\t'--\nA\t300\t250\nB\t90\t'--\n")
    cohort = read_cohort(write("clinical.tsv", GDC))
    assert cohort.outcome("OS").to_dict("list") == {"time": [900, 500], "event": [False, True]}
    assert cohort.outcome("PFS").to_dict("list") == {"time": [250, 500], "event": [True, True]}
    assert cohort.clinical.loc["A", "ajcc_pathologic_stage"] == "Stage I"
    assert list(cohort.conflicts["patient"]) == ["C"]


def test_survival_of_the_dead_alone_is_not_offered(write):
    cohort = read_cohort(write("clinical.tsv", GDC.replace("\t100\t", "\t'--\t").replace("\t90\t", "\t'--\t")))
    assert not cohort.endpoints
    assert any("follow_up.tsv" in note for note in cohort.notes)


def test_a_time_that_only_the_dead_have_is_no_endpoint_unless_another_table_completes_it(write):
    clinical = write("c/clinical.csv", "patient,OS,OS.time\nA,1,500\nB,0,\nC,0,\nD,0,700\n")
    cohort = read_cohort(clinical.parent)
    assert (cohort.endpoints, len(cohort.exclusions)) == ({}, 4)
    assert len(read_cohort(clinical.parent, exclude=["B", "C"]).outcome("OS")) == 2
    write("c/survival.csv", "patient,OS,OS.time\nB,0,800\nC,0,900\n")
    cohort = read_cohort(clinical.parent)
    assert (cohort.outcome("OS")["time"].tolist(), len(cohort.exclusions), cohort.notes) == (
        [500, 800, 900, 700],
        0,
        (),
    )


def test_relapse_free_survival_as_cbioportal_labels_it(write):
    text = "Patient ID,Relapse Free Status,Relapse Free (Months)\nA,1:Recurred,12\nB,0:Not Recurred,24\n"
    assert read_cohort(write("clinical.csv", text)).outcome("RFS")["time"].tolist() == [365.25, 730.5]


def test_unrecognised_outcome_columns_get_a_remedy(write):
    cohort = read_cohort(write("clinical.csv", "patient,died,t\nA,1,20\nB,0,30\n"))
    with pytest.raises(InputError, match=r"OS\.time.*cohort\.yaml"):
        cohort.outcome("OS")


MONTHS = [1.5, 4, 7, 11, 15, 22, 30, 41, 58, 96, 180, 355]


def short_times(write, column, **others):
    table = pd.DataFrame({"patient": [f"P{n:02d}" for n in range(12)], "OS": [1, 0] * 6, column: MONTHS, **others})
    return write("cohort/clinical.csv", table.to_csv(index=False)).parent


def test_short_times_without_a_unit_are_refused_and_the_remedy_works(write):
    with pytest.raises(InputError, match=r"OS\.time' states no unit"):
        read_cohort(short_times(write, "OS.time"))
    for unit, days in {"days": 1, "weeks": 7, "months": 30.4375}.items():
        assert read_cohort(short_times(write, f"OS.time_{unit}")).outcome("OS")["time"].max() == 355 * days


def test_a_unit_is_told_from_the_other_times_of_the_table(write):
    contact = [round(months * 30) if n % 2 else None for n, months in enumerate(MONTHS)]
    cohort = read_cohort(short_times(write, "OS.time", days_to_last_follow_up=contact))
    assert cohort.outcome("OS")["time"].tolist() == [months * 30.4375 for months in MONTHS]


def test_poor_survival_in_whole_days_is_read_as_days(write):
    days = [5, 12, 20, 33, 41, 58, 70, 95, 120, 160, 200, 260]
    rows = "".join(f"P{n},{n % 2},{time}\n" for n, time in enumerate(days))
    cohort = read_cohort(write("clinical.csv", f"patient,OS,OS.time\n{rows}"))
    assert sorted(cohort.outcome("OS")["time"]) == days


@pytest.mark.parametrize("columns", ["status,time", "OS_event,OS_time", "died,survival_time"])
def test_decades_in_whole_months_are_not_read_as_days(columns, write):
    rows = "".join(f"P{n},{n % 2},{round(months)}\n" for n, months in enumerate(MONTHS))
    with pytest.raises(InputError, match="states no unit"):
        read_cohort(write("clinical.csv", f"patient,{columns}\n{rows}"))


def test_early_relapses_take_the_unit_of_a_long_survival(write):
    rows = "".join(f"P{n},1,{400 + 90 * n},1,{20 + 15 * n}\n" for n in range(12))
    cohort = read_cohort(write("clinical.csv", f"patient,OS,OS.time,PFI,PFI.time\n{rows}"))
    assert cohort.outcome("PFI")["time"].max() == 185


def test_a_declared_endpoint_is_not_assumed_to_be_in_days(write):
    folder = short_times(write, "months to relapse", t=[months / 7 for months in MONTHS[::-1]])
    write("cohort/cohort.yaml", "base: .\nendpoints: {RFS: {time: months to relapse, event: OS}}")
    assert read_cohort(folder).outcome("RFS")["time"].max() == 355 * 30.4375
    write("cohort/cohort.yaml", "base: .\nendpoints: {RFS: {time: t, event: OS}}")
    with pytest.raises(InputError, match="states no unit"):
        read_cohort(folder)


def test_a_short_follow_up_in_days_survives_being_written(write, tmp_path):
    cohort = read_cohort(short_times(write, "OS_days"))
    cohort.clinical.pop("OS_days")
    write_cohort(cohort, tmp_path / "copy")
    for copy in (read_cohort(tmp_path / "copy"), from_mudata(cohort.to_mudata())):
        assert copy.outcome("OS")["time"].tolist() == MONTHS


def test_outcomes_that_are_not_wanted_are_not_read(write):
    cohort = read_cohort(write("clinical.csv", "patient,OS,OS.time\nA,maybe,n/k\nB,0,0\n"), outcomes=False)
    assert (len(cohort), cohort.endpoints, len(cohort.exclusions)) == (2, {}, 0)


DATES = pd.DataFrame(
    {
        "Date of diagnosis": ["2019-03-04", "2018-12-25", "2020-01-02"],
        "Date of death": ["2020-03-04", None, None],
        "Last contact date": ["2019-06-01", "2019-01-24", "2020-02-01"],
        "relapse_date": [None, "2019-01-04", None],
    },
    index=pd.Index([*"ABC"], name="patient"),
).apply(pd.to_datetime)
SPELLINGS = (
    *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%y"),
    *("%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%A, %d %B %Y", "serial", "xlsx", "parquet"),
)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_in_any_spelling_give_days(tmp_path, spelling):
    path = tmp_path / "clinical.csv"
    if spelling == "serial":
        DATES.apply(lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days).to_csv(path)
    elif spelling in ("xlsx", "parquet"):
        (DATES.to_excel if spelling == "xlsx" else DATES.to_parquet)(path := path.with_suffix(f".{spelling}"))
    else:
        DATES.to_csv(path, date_format=spelling)
    cohort = read_cohort(path)
    assert cohort.outcome("OS").to_dict("list") == {"time": [366, 30, 30], "event": [True, False, False]}
    assert cohort.outcome("DFS").to_dict("list") == {"time": [366, 10, 30], "event": [True, True, False]}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["01/02/2019,03/04/2020"], "whether the day or the month comes first"),
        (["25/02/2019,03/24/2020"], "has the month first"),
        (["2019-02-01,25/03/2020", "2019-03-04,2020-05-06"], "swapped"),
        (["2019,2020-03-04"], "'2019', which is not a whole date"),
        (["Mar 2019,2020-03-04"], "not a whole date"),
        (["2019-02-30,2020-03-04"], "not a whole date"),
        (["19/03/25,20/01/02"] * 3, "lies before"),
    ],
)
def test_doubtful_dates_are_refused(write, rows, cause):
    text = "patient,status,surgery_date,last_seen_date\n" + "".join(f"P{n},1,{row}\n" for n, row in enumerate(rows))
    with pytest.raises(InputError, match=cause):
        read_cohort(write("clinical.csv", text))


def test_a_status_goes_with_dates_and_contradictions_are_listed(write):
    text = (
        "patient,vital_status,dx_date,death_date,last_follow_up\n"
        "A,Dead,2019-01-01,,2019-01-11\nB,Alive,2019-01-01,2019-02-01,2019-01-21\nC,,2019-01-01,2019-01-31,\n"
    )
    cohort = read_cohort(write("clinical.csv", text))
    assert cohort.outcome("OS").to_dict("index") == {"A": {"time": 10, "event": True}, "C": {"time": 30, "event": True}}
    assert sorted(cohort.conflicts["patient"]) == ["A", "B"]


def test_an_endpoint_can_be_declared_between_two_dates(write):
    write("c.csv", "patient,a,b,failed\nA,2019-01-01,2019-01-11,yes\nB,2019-01-01,2019-01-21,no\n")
    cohort = read_cohort(write("c.yaml", "clinical: c.csv\nendpoints: {TTF: {start: a, time: b, event: failed}}"))
    assert cohort.outcome("TTF").to_dict("list") == {"time": [10, 20], "event": [True, False]}


def test_an_endpoint_whose_events_mostly_have_no_time_is_left_out(write):
    rows = "patient,OS,OS.time,DFS,DFS.time\nA,1,500,1,\nB,1,900,1,\nC,0,800,1,300\nD,0,700,0,700\n"
    cohort = read_cohort(clinical := write("clinical.csv", rows))
    assert list(cohort.endpoints) == ["OS"]
    assert any("2 of its 3 patients with an event have no time" in note for note in cohort.notes)
    assert len(read_cohort(clinical, exclude=["A", "B"]).outcome("DFS")) == 2
