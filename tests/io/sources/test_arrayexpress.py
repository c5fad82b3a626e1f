import pandas as pd

from omics import read_cohort

SDRF = """Source Name	Characteristics[sampling site]	Characteristics[os.delay]	Unit[time unit]	\
Characteristics[os.event]	Protocol REF	Assay Name	Protocol REF	Derived Array Data File
A	neoplasm	12	month	1	P-1	a1	P-2	all.tsv
B	normal tissue adjacent to neoplasm				P-1	a2	P-2	all.tsv
C	neoplasm	24	month	0	P-1	a3	P-2	all.tsv
"""


def test_a_study_with_its_processed_matrix(write):
    rows = "".join(f"G{n}\t{n}.5\t9.5\t{n}.25\n" for n in range(20))
    write("all.tsv", "Hybridization REF\ta3\ta2\ta1\nReporter REF\tlog2\tlog2\tlog2\n" + rows)
    cohort = read_cohort(write("E-X-1.sdrf.txt", SDRF).parent)
    assert cohort.layers["mrna"]["G1"].to_dict() == {"A": 1.25, "C": 1.5}
    assert cohort.outcome("OS").to_dict("list") == {"time": [365.25, 730.5], "event": [True, False]}


def test_a_real_sdrf(shared):
    [path] = (shared / "downloads" / "arrayexpress").iterdir()
    cohort, theirs = read_cohort(path), pd.read_csv(path, sep="\t", index_col=0)
    assert (len(cohort), cohort.layers) == (309, {})
    months = theirs.loc[cohort.outcome("OS").index, "Characteristics[os.delay]"].astype(float)
    assert (cohort.outcome("OS")["time"] - months * 30.4375).abs().max() < 1e-6
    assert len(months) > 280
