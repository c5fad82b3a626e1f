"""Tables as registries, REDCap and hospitals of other languages write them."""

import numpy as np
import pandas as pd
import pytest

from omics import InputError, assemble_cohort, read_cohort
from omics.classification import prepare_task
from omics.clinical import OpenDecision, table_cohort, with_endpoints
from omics.clinical.covariates import Covariate, readable_clinical
from omics.clinical.encoding.encoder import TableEncoder
from omics.clinical.tables import repeated_patients

ROWS = 120
RNG = np.random.default_rng(0)
DIED, DAYS = RNG.random(ROWS) < 0.5, RNG.exponential(700, ROWS).round() + 20
PATIENTS = [f"P{number:03d}" for number in range(ROWS)]
START = pd.Timestamp("2010-01-01") + pd.to_timedelta(RNG.integers(0, 900, ROWS), "D")
FIRST, LAST = (np.array(dates.strftime("%Y-%m-%d")) for dates in (START, START + pd.to_timedelta(DAYS, "D")))
TO_DEATH, TO_CONTACT = np.where(DIED, DAYS, np.nan), np.where(DIED, np.nan, DAYS)


def table(**columns):
    return pd.DataFrame({"record_id": PATIENTS, **columns})


def is_right(cohort):
    outcome = cohort.outcome("OS")
    return np.array_equal(outcome["event"], DIED) and np.allclose(outcome["time"], DAYS, atol=2)


def answers(folder):
    """Yield the cohort under each line that a note or a question offers."""
    try:
        cohort = read_cohort(folder)
        if cohort.endpoints:
            yield cohort
        offer = "" if cohort.endpoints else cohort.notes[0]
    except OpenDecision as decision:
        offer = str(decision)
    for line in offer.splitlines()[1:]:
        (folder / "cohort.yaml").write_text(line, encoding="utf-8")
        yield from answers(folder)


@pytest.mark.parametrize(
    "columns",
    [
        {"Überlebenszeit": DAYS, "lebend": ~DIED * 1},
        {"suivi": (DAYS / 30.4375).round(2), "etat": np.where(DIED, "DCD", "VV")},
        {"Tage bis Tod": TO_DEATH, "Tage bis Kontakt": TO_CONTACT},
        {"Diagnose": FIRST, "Sterbedatum": np.where(DIED, LAST, ""), "Kontakt": LAST},
        {"time_to_death": TO_DEATH / 7, "time_to_last_followup": TO_CONTACT / 7, "vital_status": DIED + 1},
        {"diagnosis_date": FIRST, "last_contact_date": LAST, "vital_status": np.where(DIED, "tot", "lebt")},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_an_unread_survival_has_a_line_that_reads_it(write, columns):
    assert any(map(is_right, answers(write("c/clinical.csv", table(**columns).to_csv(index=False)).parent)))


def test_time_may_name_the_event_and_the_last_contact():
    dates = table(dx=FIRST, tod=np.where(DIED, LAST, None), seen=np.where(DIED, FIRST, LAST), dead=DIED * 1)
    for time in ("dx,tod,seen", "a,b"):
        cohort = table_cohort(dates.assign(a=TO_DEATH, b=TO_CONTACT))
        assert is_right(with_endpoints(cohort, time=time, event="dead", time_unit="days"))


def test_a_registrys_1_for_alive_is_asked_about():
    is_alive = DAYS * RNG.uniform(0.5, 2, ROWS) > 500
    with pytest.raises(OpenDecision, match="followed for longer"):
        assemble_cohort(table(os_days=DAYS, vital_status=is_alive * 1))
    assert assemble_cohort(table(os_days=DAYS, vital_status=~is_alive * 1)).outcome("OS")["event"].sum() == sum(
        ~is_alive
    )


def test_codes_for_unknown_are_no_outcomes():
    cohort = assemble_cohort(table(os_days=DAYS, death=[9, 9, *DIED[2:] * 1]))
    assert cohort.outcome("OS")["event"].tolist() == DIED[2:].tolist()
    with pytest.raises(InputError, match="2099-01-01"):
        assemble_cohort(table(dx_date=FIRST, dod=np.where(DIED, LAST, "2099-01-01"), last_fu_date=LAST))


def test_a_column_of_units_states_the_unit():
    assert is_right(assemble_cohort(table(os_time=DAYS / 7, os_unit="weeks", dead=DIED)))
    with pytest.raises(InputError, match="several units"):
        assemble_cohort(table(os_time=DAYS, os_unit=np.where(DIED, "days", "months"), dead=DIED))


def test_redcaps_visits_are_one_patient():
    baseline = table(redcap_event_name="baseline", age=60)
    early = table(redcap_event_name="year_1", os_days=DAYS // 2, dead=0)
    cohort = assemble_cohort(pd.concat([table(redcap_event_name="end", os_days=DAYS, dead=DIED * 1), baseline, early]))
    assert is_right(cohort) and (cohort.clinical["age"] == 60).all()


@pytest.mark.parametrize(("key", "column"), [("patient", "sample_type"), ("sample", "Material")])
def test_cell_lines_are_no_patients(key, column):
    rows = pd.DataFrame({key: [*PATIENTS[:9], "MCF7"], column: [*["FFPE"] * 9, "Cell line"]})
    cohort = assemble_cohort(rows, {"mrna": pd.DataFrame(RNG.normal(8, 1, (10, 3)), rows[key], list("ABC"))})
    assert list(cohort.patients) == PATIENTS[:9]


def test_a_whole_stage_is_no_t_category():
    assert Covariate("pT", "t_stage").find(pd.DataFrame({"tumor stage": [1, 2, 4]})) is None
    assert Covariate("pT", "t_stage").find(pd.DataFrame({"tumor stage": ["T1", "T2", "T4"]})) == "tumor stage"


def test_a_stage_of_0_and_1_is_another_coding():
    encoder = TableEncoder().fit(pd.DataFrame({"stage": [1.0, 2, 3, 4] * 10}))
    with pytest.raises(InputError, match="not a stage"):
        readable_clinical(pd.DataFrame({"stage": [0, 1] * 10}), [Covariate("stage", "stage")], encoder, [], strict=True)


def test_leaks_are_told_by_their_values():
    age = RNG.integers(30, 80, ROWS)
    rows = table(alter=age, ende=(age + DAYS / 365.25).round(1), tage=DAYS, tod=DIED * 1)
    assert list(prepare_task(rows, "tod", time="tage", time_unit="days", horizon=600).features) == ["alter"]
    cause = np.where(DIED & (RNG.random(ROWS) < 0.8), RNG.integers(1, 4, ROWS), 99)
    with pytest.raises(OpenDecision, match="ursache"):
        prepare_task(table(alter=age, ursache=cause, tod=DIED * 1), "tod")


def test_a_patients_noisy_repeats_are_told_from_a_quantity():
    own = np.repeat(np.arange(40), 3)
    noisy = pd.DataFrame(RNG.normal(size=(40, 6))[own] + RNG.normal(0, 0.5, (ROWS, 6))).add_prefix("x")
    assert repeated_patients(noisy.assign(fall=own)) == "fall"
    assert (
        repeated_patients(pd.DataFrame(own[:, None] + RNG.normal(0, 2, (ROWS, 6))).add_prefix("x").assign(size=own))
        is None
    )


def test_a_folders_follow_up_table_carries_on_the_first(write):
    write("c/clinical.csv", table(os_days=DAYS // 2, dead=0).to_csv(index=False))
    later = write("c/FollowUp_2024.csv", table(os_days=DAYS, dead=DIED * 1).to_csv(index=False))
    assert is_right(read_cohort(later.parent))


def test_a_code_for_gaps_is_no_value_of_a_layer():
    values = pd.DataFrame(RNG.poisson(100, (ROWS, 5)), PATIENTS, list("ABCDE"))
    values.iloc[:9, 0] = -999
    cohort = assemble_cohort(layers={"mrna": values.rename_axis("patient")})
    assert cohort.scales["mrna"] == "counts" and cohort.layers["mrna"].isna().sum().tolist() == [9, 0, 0, 0, 0]


def test_times_may_carry_their_unit():
    assert is_right(assemble_cohort(table(survival=[f"{days / 7:.2f} weeks" for days in DAYS], dead=DIED)))


def test_a_series_chooses_a_patients_sample_by_its_words(write):
    def series(*tissues):
        names = [f"GSM{number}" for number in range(12)]
        rows = [
            ["!Sample_geo_accession", *names],
            ["!Sample_characteristics_ch1", *(f"tissue: {tissue}" for tissue in tissues * 6)],
            ["!Sample_characteristics_ch1", *(f"patient id: P{number // 2}" for number in range(12))],
            ["!series_matrix_table_begin"],
            ["ID_REF", *names],
            *([f"p{number}", *map(str, RNG.normal(8, 1, 12).round(2))] for number in range(20)),
            ["!series_matrix_table_end"],
        ]
        return write("GSE1_series_matrix.txt", "!Series_title\tx\n" + "".join("\t".join(row) + "\n" for row in rows))

    assert set(read_cohort(series("stroma", "tumor")).samples["sample"]) == {f"GSM{n}" for n in range(1, 12, 2)}
    with pytest.raises(OpenDecision, match="nsclc"):
        read_cohort(series("lung parenchyma", "NSCLC"))
