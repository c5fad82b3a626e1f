import re

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from pipelines.report.document import Report


def test_a_report_leads_with_figures_keeps_cautions_in_view_and_numbers_its_references(tmp_path):
    report = Report("Title", tmp_path)
    report.answer("Question?", "Answer.", "curve")
    section = report.section("Details")
    section.figure(Figure((1, 1)), "curve_lung", "The caption")
    section.caution("<b>Careful")
    section.table(pd.DataFrame({"model": ["integrated_cox"], "hazard_ratio": [1.5], "gene": ["my_gene"]}))
    report.method("First.", "Paper A", "Paper B")
    report.method("Second.", "Paper A", uses=["joblib"])
    page = report.write().read_text()
    assert page.count("<img") == 1
    assert page.index("Answer.") < page.index("<img") < page.index("<h2>Details")
    assert "&lt;b&gt;Careful" in re.sub(r"(?s)<details.*?</details>", "", page)
    assert all(f">{text}<" in page for text in ("Clinical + omics Cox", "Hazard ratio", "my_gene"))
    assert re.search(r"First \[1, 2\]\. Second \[1\]\. The analysis used Prognomics .* joblib \d", page)
    assert round(Image.open(tmp_path / "figures/curve_lung.png").info["dpi"][0]) == 300
