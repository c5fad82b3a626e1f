import io
import os
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from omics import InputError
from omics.plots import plot_forest, plot_survival, save_figure
from omics.simulation import simulate_cohort
from omics.stats import cox_table
from pipelines.report.document import Report


@pytest.fixture
def cohort():
    yield simulate_cohort(80, features={"mrna": 5})
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_groups_are_matched_by_identifier(cohort):
    groups, outcome = cohort.clinical["true_subtype"].rename("subtype"), cohort.outcome("OS")
    ax = plot_survival(cohort, groups[::-1], unit="days")
    ratio = CoxPHFitter().fit(outcome.assign(first=groups == 1), "time", "event").summary.iloc[0]
    interval = f"{ratio['exp(coef) lower 95%']:.2f}–{ratio['exp(coef) upper 95%']:.2f}"
    assert legend(ax) == [f"Subtype 1, HR {ratio['exp(coef)']:.2f} ({interval})", "Subtype 2, reference"]
    assert "Permutation log-rank p" in ax.get_legend().get_title().get_text()
    at_risk = [str(((groups == 1) & (outcome["time"] >= tick)).sum()) for tick in ax.get_xticks()]
    assert [text.get_text() for text in ax.texts][1 : 2 + len(at_risk)] == ["Subtype 1", *at_risk]


def test_a_plain_table_gives_the_cohorts_plot(cohort):
    outcome = cohort.outcome("OS")
    table = pd.DataFrame({"weeks": outcome["time"] / 7, "dead": outcome["event"] * 1, "sex": cohort.clinical["sex"]})
    table = pd.concat([table, table.head(3).assign(dead=None)])
    ours = plot_survival(table, "sex", time="weeks", event="dead", time_unit="weeks", unit="years")
    expected = plot_survival(cohort, "sex", unit="years")
    assert legend(ours) == legend(expected)
    assert ours.lines[0].get_xydata() == pytest.approx(expected.lines[0].get_xydata())
    assert plot_survival(table, time="weeks", event="dead").get_xlabel() == "weeks"
    with pytest.raises(InputError, match="which unit the table's times are in"):
        plot_survival(table, time="weeks", event="dead", unit="years")


def test_a_panel_takes_the_users_labels_colours_and_range(cohort, tmp_path):
    _, (left, right) = plt.subplots(1, 2)
    style = {"labels": {1: "Basal", 2: "Classical"}, "colors": {2: "green"}, "reference": 1, "until": 36}
    assert plot_survival(cohort, "true_subtype", **style, ax=right) is right
    assert legend(right)[0] == "Basal, reference"
    assert right.get_legend().get_lines()[1].get_color() == "green"
    assert list(right.get_xticks()) == [0, 6, 12, 18, 24, 30, 36]
    assert not left.has_data()
    save_figure(right, tmp_path / "figure.pdf")
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()


def test_the_band_lasts_until_the_curve_falls_to_zero():
    ax = plot_survival(pd.DataFrame({"time": [1, 2, 3, 9], "event": 1}))
    assert ax.collections[0].get_paths()[0].vertices[:, 0].max() == 9
    plt.close()


@pytest.mark.filterwarnings("error")
def test_labels_stay_text(cohort):
    shown = [r"$\bad{$", r"\$x$ \\$", "_hidden", "<b>&amp;"]
    names = [*shown, "tab\tline\nnul\0", "long" * 500]
    groups = pd.Series([names[i % 6] for i in range(80)], cohort.patients)
    save_figure(plot_survival(cohort, groups, test=False), svg := io.BytesIO(), format="svg")
    texts = {"".join(node.itertext()).strip() for node in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")}
    assert {*shown, "tab line nul"} <= texts


def test_a_reports_figures_stay_in_their_folder_under_names_of_their_own(tmp_path):
    section = Report("<i>", tmp_path).section("")
    for name in ("../a", "..|a", "-rf", "𝒜" * 300):
        section.figure(plt.figure(figsize=(1, 1)), name)
    assert {path.stem for path in tmp_path.glob("figures/*.svg")} == {"___a", "___a_2", "_rf", "𝒜" * 60}


def test_groups_without_identifiers_are_refused(cohort):
    with pytest.raises(InputError, match="patient identifier"):
        plot_survival(cohort, cohort.clinical["sex"].to_numpy())


def test_a_report_needs_no_backend(tmp_path):
    code = (
        "import pandas, pathlib; from omics.plots import plot_survival; from pipelines.report.document import Report;"
        "plot = plot_survival(pandas.DataFrame({'time': [1, 2], 'event': 1}));"
        f"Report('', pathlib.Path({str(tmp_path)!r})).section('').figure(plot, 'curve')"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"MPLBACKEND": "module://absent"}, check=True)
    assert (tmp_path / "figures/curve.png").exists()


def test_several_columns_give_a_curve_for_each_combination():
    table = pd.DataFrame({"time": range(1, 13), "event": 1, "sex": [*"FM"] * 6, "arm": [1, 1, 2, 2] * 3}, range(50, 62))
    names = ["sex=F, arm=1", "sex=F, arm=2", "sex=M, arm=1", "sex=M, arm=2"]
    for groups in (["sex", "arm"], table[["sex", "arm"]][::-1]):
        assert legend(plot_survival(table, groups, test=False)) == names
    assert legend(plot_survival(table, table["sex"].to_numpy())) == legend(plot_survival(table, "sex"))
    with pytest.raises(InputError, match="no column 'amr'"):
        plot_survival(table, ["sex", "amr"])
    plt.close("all")


def test_arguments_that_would_be_ignored_are_refused(cohort):
    with pytest.raises(InputError, match="chosen with `endpoint`"):
        plot_survival(cohort, time="dfs_days")
    with pytest.raises(InputError, match="names of its `time` and `event`"):
        plot_survival(cohort.outcome("OS"), endpoint="DFS")


def test_patients_count_as_at_risk_from_their_entry():
    ax = plot_survival(pd.DataFrame({"time": [1, 4, 5], "event": 1, "entry": [0, 0, 2]}))
    assert [text.get_text() for text in ax.texts][2:] == ["2", "2", "1", "2", "2", "1"]
    assert list(ax.lines[0].get_ydata()) == [1, 0.5, 0.25, 0]
    plt.close()


def test_a_forest_plot_has_counts_units_and_references_that_do_not_collide(cohort):
    ax = plot_forest(cox_table(cohort.clinical[["age", "sex"]], cohort.outcome("OS")))
    assert [label.get_text().strip() for label in ax.get_yticklabels()] == ["Age, per unit", "Sex", "female", "male"]
    assert {"reference", "80", str((cohort.clinical["sex"] == "male").sum())} <= {one.get_text() for one in ax.texts}
    ax.figure.draw_without_rendering()
    boxes = [one.get_window_extent() for one in (*ax.texts, *ax.get_yticklabels()) if one.get_text()]
    assert all(box.count_overlaps(boxes) == 1 and ax.figure.bbox.containsx(box.x1) for box in boxes)


@pytest.mark.parametrize("means", [(1, 1.2), (1, 4, 12), (1, 2, 3, 4, 5, 6)])
def test_the_legend_covers_no_curve(means):
    times = np.random.default_rng(0).uniform(0, means, (40, len(means)))
    ax = plot_survival(pd.DataFrame({"time": times.ravel(), "event": 1, "risk_group": [*means] * 40}), "risk_group")
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert not any(ax.transData.transform_path(line.get_path()).intersects_bbox(box, False) for line in ax.lines)
    assert ax.figure.bbox.contains(box.x1, box.y1)
    plt.close()
