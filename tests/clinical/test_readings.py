"""Each decision is stated, evident or open: an outcome is read right or asked about, and never read wrong."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

from omics import InputError, assemble_cohort, read_cohort
from omics.clinical import OpenDecision, table_cohort, with_endpoints
from omics.core.units import DAYS
from omics.io.folder import write_cohort

ROWS = 40
RNG = np.random.default_rng(0)
DIED, DAYS_LIVED = RNG.random(ROWS) < 0.7, RNG.exponential(700, ROWS).round() + 20
PATIENTS = [f"P{number:03d}" for number in range(ROWS)]
# A status column's name, its labels for the dead and the living, and whether it must be read without a question.
STATUSES = [
    ("OS_STATUS", "1:DECEASED", "0:LIVING", True),
    ("OS_STATUS", "0:DECEASED", "1:LIVING", True),
    ("status", "2 - dead", "1 - alive", True),
    ("status", "DOD", "NED", True),
    ("status", "Died of disease", "Alive with disease", True),
    ("status", "not alive", "not dead", True),
    ("Status (0=dead, 1=alive)", 0, 1, True),
    ("Censor (alive=0; dead=1)", 1, 0, True),
    ("Survival status (0, dead; 1, alive)", 0, 1, True),
    ("status\uff081-alive, 2-dead\uff09", 2, 1, True),
    ("is_dead", True, False, True),
    ("patient_died", "Y", "N", True),
    ("alive", 0, 1, True),
    ("Survived?", "No", "Yes", True),
    ("censored", 0, 1, True),
    ("OS_CNSR", 0, 1, True),
    ("OS", 1, 0, True),
    ("alive_at_last_follow_up", "No", "Yes", True),
    ("status", "Positive", "Negative", False),
    ("survival", "No", "Yes", False),
    ("overall_survival", 0, 1, False),
    ("vital_status", 0, 1, False),
    ("patient_status", 0, 1, False),
    ("OS", "No", "Yes", False),
    ("alive_status", 0, 1, False),
    ("cens", 0, 1, False),
    ("cens", 1, 0, False),
    ("status", 2, 1, False),
    ("status", 1, 2, False),
    ("vital_status", "verstorben", "lebt", False),
    ("status", "0 - overleden", "1 - levend", False),
    ("status (0=tot, 1=lebt)", 0, 1, False),
    ("status", "No", "Yes", False),
    ("death", "x", "", False),
    ("death", "1", "", False),
    ("status [1: living; 2: deceased]", 2, 1, True),
    ("outcome", "Deceased", "Alive", True),
]
TIMES = [
    *((name, "days", True) for name in ("OS.time", "os_days", "Survival (days)", "days_to_last_followup")),
    *(
        (name, "months", True)
        for name in ("OS_MONTHS", "os_m", "FU (mo)", "Months of overall survival", "overall survival (os; months)")
    ),
    *((name, unit, False) for name in ("time", "futime", "OS_time") for unit in DAYS),
    *(("OS.time", unit, False) for unit in ("weeks", "months", "years")),
    *(("os_days", unit, False) for unit in ("weeks", "months")),
    ("surv_yrs", "years", True),
    ("follow-up weeks", "weeks", True),
    ("OS_MONTHS", "days", False),
    ("OS_years", "months", False),
]
SAMPLES = [
    ("{}T", "{}N", None, True),
    ("{}", "{}_Normal", None, True),
    ("{}-tumour", "{}-adjacent", None, True),
    ("T_{}", "N_{}", None, True),
    ("{}b", "{}a", ("Tumor", "Normal"), True),
    ("{}b", "{}a", ("Tumor", "Gesund"), True),
    ("{}b", "{}a", ("pre-treatment", "post-treatment"), True),
    ("{}b", "{}a", ("Primary", "Unknown_Tumor"), True),
    ("{}_tumor", "{}_blood", None, True),
    ("{}_pre", "{}_post", None, True),
    ("{}b", "{}a", ("HCC", "para-carcinoma"), True),
    ("{}b", "{}a", ("Primary", "Primary culture"), True),
    ("{}b", "{}a", ("Primary", "Second primary"), False),
    ("{}b", "{}a", ("K", "G"), False),
    ("{}b", "{}a", ("FFPE", "FFPE"), False),
]


def clinical(**columns):
    return pd.DataFrame({"patient": PATIENTS, **columns})


def is_right(cohort):
    outcome = cohort.outcome("OS")
    return np.array_equal(outcome["event"], DIED) and np.allclose(outcome["time"], DAYS_LIVED, atol=2)


def readings(folder):
    """Yield the cohort under each line that its question offers, pasted as it is printed."""
    with pytest.raises(OpenDecision) as asked:
        read_cohort(folder)
    path = folder / "cohort.yaml"
    before = path.read_text() if path.exists() else ""
    for line in str(asked.value).splitlines()[1:]:
        path.write_text(f"{before}{line}\n")
        try:
            yield read_cohort(folder)
        except OpenDecision:
            yield from readings(folder)


@pytest.mark.parametrize("seed", range(74))
def test_any_encoding_of_a_cohort_is_read_right_or_asked_about(write, seed):
    rng = np.random.default_rng(seed)
    (status, dead, alive, is_plain), (time, unit, is_stated) = (
        STATUSES[seed % len(STATUSES)],
        rng.choice(np.array(TIMES, object)),
    )
    tumour, other, words, is_told = SAMPLES[seed % len(SAMPLES)]
    table = clinical(age=60, **{status: np.where(DIED, dead, alive), time: (DAYS_LIVED / DAYS[unit]).round(3)})
    folder = write("c/clinical.csv", table[rng.permutation(table.columns)].to_csv(index=False)).parent
    names = [form.format(patient) for form in (tumour, other) for patient in PATIENTS]
    counts = np.random.default_rng(0).poisson(np.geomspace(20, 5000, 60)[:, None], (60, 2 * ROWS))
    scale, values = [("counts", counts), ("linear", counts * 0.37), ("log", np.log2(counts * 0.37 + 1))][seed % 3]
    matrix = pd.DataFrame(values, [f"G{number}" for number in range(60)], names).rename_axis("gene")
    write("c/mrna.csv", matrix[rng.permutation(names)].to_csv())
    if words:
        write(
            "c/samples.csv",
            pd.DataFrame({"sample": names, "patient": PATIENTS * 2, "x": np.repeat(words, ROWS)}).to_csv(index=False),
        )

    def is_all_right(cohort):
        return (
            is_right(cohort)
            and np.allclose(cohort.layers["mrna"], values.T[:ROWS])
            and cohort.scales["mrna"] in (scale, "counts")
        )

    if is_plain and is_stated and is_told:
        assert is_all_right(read_cohort(folder))
        return
    try:
        assert is_all_right(read_cohort(folder))
    except OpenDecision:
        assert any(map(is_all_right, readings(folder)))


@pytest.mark.parametrize(("status", "dead", "alive", "is_plain"), STATUSES)
def test_a_status_is_read_or_asked_about_in_a_table_too(status, dead, alive, is_plain):
    cohort = table_cohort(clinical(**{status: np.where(DIED, dead, alive)}, os_days=DAYS_LIVED))
    if is_plain:
        assert is_right(with_endpoints(cohort))
    else:
        with pytest.raises(OpenDecision, match=f"{DIED.sum()} events of {ROWS}"):
            with_endpoints(cohort)
        assert is_right(with_endpoints(cohort, positive=[str(dead)]))


def test_the_reading_is_printed_and_kept(write, cli, tmp_path):
    path = write(
        "c/clinical.csv",
        clinical(age=range(40, 80), vital=np.where(DIED, "Dead", "Alive"), os_m=DAYS_LIVED / 30).to_csv(index=False),
    )
    line = f"OS: 'os_m' in months (stated); event 'vital' = dead (evident); {DIED.sum()} events in 40 patients"
    line += f", up to {DAYS_LIVED.max() / 30 / 12:.1f} years"
    assert line in json.loads(cli("inspect", path, "--json").out)["reading"]
    assert line in cli("inspect", path).out
    assert line in cli("run", path.parent, "--repeats", 1, "--out", tmp_path / "out").err
    assert line in json.loads((tmp_path / "out/provenance.json").read_text())["reading"]
    assert f"{DIED.sum()} events in 40 patients" in (tmp_path / "out/report.html").read_text()


def test_the_options_of_a_question_work_as_pasted(write, cli, tmp_path):
    path = write("t.csv", clinical(age=range(40, 80), status=1 + DIED, time=DAYS_LIVED / 7).to_csv(index=False))
    command = [
        "classify",
        path,
        "--outcome",
        "status",
        "--horizon",
        500,
        "--models",
        "logistic",
        "--out",
        tmp_path / "out",
    ]
    for choice in ("--positive 2", "--time-unit weeks"):
        [line] = [line for line in cli(*command).err.splitlines() if choice in line]
        command += shlex.split(line, comments=True)
    assert "'time' in weeks (stated); event 'status' = 2 (stated)" in cli(*command).err


def test_a_lone_files_question_names_it_as_the_base(write):
    path = write("t.csv", clinical(status=DIED * 1, time=DAYS_LIVED / 7).to_csv(index=False))
    with pytest.raises(OpenDecision) as asked:
        read_cohort(path)
    [line] = [line for line in str(asked.value).splitlines() if "weeks" in line]
    assert is_right(read_cohort(write("cohort.yaml", line)))


def test_a_relapse_is_no_death_and_names_its_own_endpoint():
    with pytest.raises(OpenDecision, match="relapse"):
        assemble_cohort(clinical(os_days=DAYS_LIVED, os_status=["Relapse", *np.where(DIED, "Dead", "Alive")[1:]]))
    relapses = assemble_cohort(clinical(days=DAYS_LIVED, status=np.where(DIED, "Relapse", "No relapse")))
    assert list(relapses.endpoints) == ["RFS"]


def test_the_column_that_names_the_event_wins_and_equals_are_asked_about():
    other = (np.arange(ROWS) % 2).tolist()
    assert is_right(assemble_cohort(clinical(status=other, days=DAYS_LIVED, death=DIED * 1)))
    with pytest.raises(OpenDecision, match="several statuses"):
        assemble_cohort(clinical(status=other, days=DAYS_LIVED, relapse=DIED * 1))


@pytest.mark.parametrize(
    "witness",
    [
        {"vital_status": np.where(DIED, "Dead", "Alive")},
        {"cause_of_death": np.where(DIED, "cancer", "none")},
        {"date_of_death": np.where(DIED, "2015-03-20", None)},
    ],
)
def test_digits_are_checked_against_the_tables_other_signs_of_death(witness):
    assert is_right(assemble_cohort(clinical(OS=DIED * 1, os_days=DAYS_LIVED, **witness)))
    with pytest.raises(OpenDecision, match=f"would censor {DIED.sum()} patients who died"):
        assemble_cohort(clinical(OS=1 - DIED, os_days=DAYS_LIVED, **witness))


@pytest.mark.parametrize("status", ["vital_status", "status", "OS", "DFS_STATUS"])
def test_digits_are_checked_against_the_length_of_follow_up(status):
    death, loss = np.random.default_rng(0).exponential(1000, 200), np.random.default_rng(1).uniform(900, 2500, 200)
    table = pd.DataFrame({status: (death < loss) * 1, "days": np.fmin(death, loss).round()})
    cohort = with_endpoints(table_cohort(table), time="days", event=status)
    assert f"= 1 (by convention); {(death < loss).sum()} events" in cohort.reading[-1]
    with pytest.raises(OpenDecision, match="followed for longer"):
        with_endpoints(table_cohort(table.assign(**{status: 1 - table[status]})), time="days", event=status)


def test_a_vital_status_in_digits_needs_support():
    table = clinical(vital_status=DIED * 1, os_days=DAYS_LIVED)
    with pytest.raises(OpenDecision, match="does not say which code is the event"):
        assemble_cohort(table)
    assert is_right(assemble_cohort(table.assign(cause_of_death=np.where(DIED, "cancer", None))))


@pytest.mark.parametrize("digits", [1, 2, 6])
def test_long_weeks_show_in_their_fractions(digits):
    with pytest.raises(OpenDecision, match="whole days counted in weeks"):
        assemble_cohort(clinical(OS=DIED * 1, **{"OS.time": (DAYS_LIVED * 3 / 7).round(digits)}))
    days = (DAYS_LIVED / 30).round(digits) * 30.4375
    assert np.allclose(assemble_cohort(clinical(OS=DIED * 1, **{"OS.time": days})).outcome("OS")["time"], days)


def test_a_stated_unit_is_checked_against_dates_and_years_are_no_times(caplog):
    start, months = pd.Timestamp("2010-01-01"), (DAYS_LIVED / 30.4375).round()
    table = clinical(death=DIED * 1, os_days=months)
    assemble_cohort(table)
    assert f"ends by {months.max():g} days" in caplog.text
    dates = {"diagnosis_date": start, "last_contact_date": start + pd.to_timedelta(DAYS_LIVED, "D")}
    with pytest.raises(OpenDecision, match="if it is in months"):
        assemble_cohort(table.assign(**dates))
    with pytest.raises(OpenDecision, match="calendar years"):
        assemble_cohort(clinical(death=DIED * 1, time=2010 + DAYS_LIVED // 365))


def test_without_a_table_an_odd_name_is_pointed_out():
    layer = pd.DataFrame(np.arange(41.0)[:, None] + [0.5, 1], [*PATIENTS, "Pool_1"], ["KRAS", "TP53"])
    assert "them: Pool_1." in assemble_cohort(None, {"mrna": layer.rename_axis("sample")}).notes[0]


def test_the_age_at_the_end_shows_a_longer_unit():
    table = clinical(OS=DIED * 1, age=60, **{"OS.time": DAYS_LIVED})
    assert is_right(assemble_cohort(table.assign(age_at_last_contact=60 + DAYS_LIVED // 365)))
    with pytest.raises(OpenDecision, match="ages in 'age_at_last_contact'"):
        assemble_cohort(table.assign(age_at_last_contact=60 + DAYS_LIVED // 52))


def test_survival_cannot_end_long_before_progression():
    table = clinical(OS=DIED * 1, **{"OS.time": DAYS_LIVED}, PFS=1, pfs_days=DAYS_LIVED * np.linspace(2, 5, ROWS))
    with pytest.raises(OpenDecision, match="long before 'pfs_days'"):
        assemble_cohort(table)


@pytest.mark.parametrize(
    ("time", "status", "name"),
    [
        ("Event-free survival (days)", "Event-free survival status", "EFS"),
        ("Local recurrence-free survival, days", "local_recurrence_free_status", "LRFS"),
        ("days_to_tumor_recurrence", "recurrence_status", "RFS"),
        ("t.dmfs_days", "e.dmfs", "DMFS"),
    ],
)
def test_other_endpoints_get_their_own_names(time, status, name):
    assert list(assemble_cohort(clinical(**{time: DAYS_LIVED, status: DIED * 1})).endpoints) == [name]


def test_each_endpoint_keeps_its_own_time_and_the_rest_are_named():
    table = clinical(os_days=DAYS_LIVED, death=DIED * 1, dfs_days=DAYS_LIVED / 2, recurrence=1, mfs_months=range(ROWS))
    cohort = assemble_cohort(table.drop(columns="mfs_months"))
    assert np.allclose(cohort.outcome("DFS")["time"], DAYS_LIVED / 2)
    cohort = assemble_cohort(table.drop(columns=["dfs_days", "mfs_months"]))
    assert list(cohort.endpoints) == ["OS"]
    assert "'recurrence' may belong to an endpoint" in cohort.notes[0]


@pytest.mark.parametrize(
    ("column", "code", "rows"),
    [("os_months", 999, 1), ("os_days", 99999, 1), ("os_days", 999, 6), ("os_days", 45000, 1)],
)
def test_codes_and_slips_are_no_times(column, code, rows):
    times = DAYS_LIVED / DAYS[column[3:]]
    cohort = assemble_cohort(clinical(death=DIED * 1, **{column: [*[code] * rows, *times[rows:]]}))
    assert list(cohort.exclusions["patient"]) == PATIENTS[:rows]


def test_real_times_of_999_days_stay(shared):
    veterans = pd.read_csv(shared / "tabular/r_survival/veteran.csv")
    assert with_endpoints(table_cohort(veterans), time_unit="days").outcome("OS")["time"].max() == 999


def test_times_that_differ_by_rounding_error_are_tied():
    table = pd.DataFrame({"patient": [*"ABC"], "death": 1, "os_years": [0.1 + 0.2, 0.3, 0.3001]})
    assert assemble_cohort(table).outcome("OS")["time"].nunique() == 2


def test_a_later_record_carries_on_the_follow_up(write):
    write("first.csv", "patient,OS,OS.time\nA,0,300\nB,0,400\nC,1,500\n")
    write("visits.csv", "patient,form,OS,OS.time\nA,1,0,600\nA,2,1,900\nB,1,0,350\nB,2,0,800\nC,1,0,700\n")
    cohort = read_cohort(write("c.yaml", "clinical: [first.csv, visits.csv]"))
    assert cohort.outcome("OS").to_dict("list") == {"time": [900, 800, 500], "event": [True, False, True]}
    assert list(cohort.conflicts["patient"]) == ["C"]


def test_competing_events_and_entry_are_read_and_survive_writing(write, tmp_path):
    fate = np.where(DIED, ["Died of Disease", "Died of Other Causes"] * 20, "Living")
    table = clinical(VITAL_STATUS=fate, OS_DAYS=DAYS_LIVED, entry=DAYS_LIVED // 3)
    folder = write("c/clinical.csv", table.to_csv(index=False)).parent
    write("c/cohort.yaml", "endpoints: {DSS: {time: OS_DAYS, event: VITAL_STATUS}}")
    cohort = read_cohort(folder)
    assert is_right(cohort)
    assert np.array_equal(cohort.outcome("DSS")["competing"], fate == "Died of Other Causes")
    assert np.array_equal(cohort.outcome("DSS")["entry"], table["entry"])
    write_cohort(cohort, tmp_path / "copy")
    for name in ("OS", "DSS"):
        pd.testing.assert_frame_equal(read_cohort(tmp_path / "copy").outcome(name), cohort.outcome(name))


def test_an_entry_that_does_not_fit_the_times_is_asked_about(write):
    table = clinical(death=DIED * 1, os_days=DAYS_LIVED, entry=DAYS_LIVED[::-1])
    used, ignored = readings(write("c/clinical.csv", table.to_csv(index=False)).parent)
    assert len(used.outcome("OS")) == (table["entry"] < table["os_days"]).sum()
    assert is_right(ignored)


def test_entry_counts_where_survival_is_spread_over_columns():
    dates = {"diagnosis_date": "2010-01-01", "enrolment_date": "2010-01-11", "last_contact_date": "2012-01-01"}
    days = {"days_to_death": np.where(DIED, DAYS_LIVED, np.nan), "days_to_last_follow_up": DAYS_LIVED, "entry": 10}
    for columns in (dates, days):
        outcome = assemble_cohort(clinical(vital_status=np.where(DIED, "Dead", "Alive"), **columns)).outcome("OS")
        assert outcome["entry"].tolist() == [10] * ROWS


def test_a_third_code_is_asked_about_and_may_compete(write):
    table = clinical(status=np.arange(ROWS) % 3, days=DAYS_LIVED)
    found = [one.outcome("OS") for one in readings(write("c/clinical.csv", table.to_csv(index=False)).parent)]
    assert [(one["event"].sum(), "competing" in one) for one in found] == [(26, 0), (13, 0), (13, 0), (13, 1), (13, 1)]
    with pytest.raises(InputError, match="both"):
        with_endpoints(table_cohort(table), positive=["1"], competing=["1"])


def test_columns_that_are_no_patients_stay_out():
    names = [*PATIENTS[:3], "P000.Detection Pval", "Detection Pval.1", "P001_rerun", "Normal_7", "P999"]
    layer = pd.DataFrame(np.arange(16).reshape(2, 8) + 0.5, ["KRAS", "TP53"], names)
    cohort = assemble_cohort(clinical(age=50), {"mrna": layer})
    assert list(cohort.layers["mrna"].index) == [*PATIENTS[:3], "P999"]
    assert list(cohort.normals["mrna"].index) == ["Normal_7"]
    assert len(cohort.exclusions) == 2


@pytest.mark.parametrize("form", ["P{:03d}", "{}", "X{:02d}CO-a{}b", "TCGA-AB-{:04d}"])
@pytest.mark.parametrize("has_table", [True, False])
def test_samples_that_are_not_named_as_patients_stay_out(form, has_table):
    names, strays = [form.format(n, n % 7) for n in range(1, 31)], ["Pool", "UHRR", *["QC_1", "Ref2"] * has_table]
    layer = pd.DataFrame(np.arange(100 * (30 + len(strays))).reshape(100, -1) + 0.5, columns=names + strays)
    table = pd.DataFrame({"patient": names[:-2], "age": 50}) if has_table else None
    cohort = assemble_cohort(table, {"mrna": layer.rename(index="G{}".format).rename_axis("gene")})
    assert (set(cohort.patients), list(cohort.exclusions["patient"])) == (set(names), strays)


@pytest.mark.parametrize("place", ["top", "bottom"])
@pytest.mark.parametrize("form", [np.asarray, lambda counts: np.log2(counts + 1).round(4)])
@pytest.mark.parametrize(
    "tallies", [["Assigned"], ["Assigned", "Unassigned_NoFeatures"], ["rest", "Assigned", "all"], ["Mapped reads"]]
)
def test_tallies_are_told_by_how_they_add_up(tallies, form, place):
    genes = pd.DataFrame(np.random.default_rng(0).poisson(200, (80, ROWS)), columns=PATIENTS).rename(index="G{}".format)
    shares = {"Assigned": 1, "all": 1.3, "Mapped reads": 1.7}
    rows = pd.DataFrame({name: (genes.sum() * shares.get(name, 0.3)).round() for name in tallies}).T
    matrix = pd.concat([rows, genes] if place == "top" else [genes, rows[::-1]]).transform(form)
    matrix.iloc[40, 0] = np.nan
    assert list(assemble_cohort(clinical(age=50), {"mrna": matrix}).layers["mrna"]) == list(genes.index)


def test_rows_of_normal_samples_are_no_patients():
    table = pd.DataFrame({"sample": [*"abcd"], "tissue": ["Tumor", "Normal"] * 2, "pam50": ["Normal", "LumA"] * 2})
    cohort = assemble_cohort(table, {"mrna": pd.DataFrame({"KRAS": [1.5, 2, 3, 4]}, [*"abcd"])})
    assert (list(cohort.patients), list(cohort.normals["mrna"].index)) == (["a", "c"], ["b", "d"])


@pytest.mark.parametrize(
    ("case", "events"),
    [
        ("digit_against_word", {"OS": 8}),
        ("yaml_hides_folder", {"OS": 6}),
        ("follow_up_table", {"OS": 6}),
        ("follow_up_table/two_visits.yaml", {"OS": 6}),
        ("unread/cbioportal_web", dict.fromkeys(["OS", "DFS", "DSS", "PFS"], 6)),
        ("unread/censorship", {"OS": 4}),
        ("unread/geoquery_pdata", {"OS": 6}),
        ("unread/maftools_annot", {"OS": 6}),
        ("unread/pf_status", {"PFS": 6}),
        *(
            (case, None)
            for case in ("survival_yes", "relapse_as_death", "weeks", "months_with_999", "days_named_months")
        ),
    ],
)
def test_outcomes_as_hospitals_and_portals_write_them(shared, case, events):
    path = shared.parent / "cases/outcomes" / case
    if events is None:
        with pytest.raises(OpenDecision):
            read_cohort(path)
    else:
        assert {name: one["event"].sum() for name, one in read_cohort(path).endpoints.items()} == events


@pytest.mark.parametrize(
    ("time", "status", "name"),
    [
        ("days_to_recurrence_or_death", "dfs_status", "DFS"),
        ("Time to relapse or death (days)", "rfs_event", "RFS"),
        ("days_to_death_or_progression", "death_or_progression", "PFS"),
    ],
)
def test_a_time_to_either_of_two_events_goes_with_the_status_of_both(time, status, name):
    table = pd.DataFrame({"patient": PATIENTS, time: DAYS_LIVED, status: DIED * 1, "recurrence": DIED[::-1] * 1})
    [(found, outcome)] = assemble_cohort(table).endpoints.items()
    assert (found, outcome["event"].tolist()) == (name, DIED.tolist())
