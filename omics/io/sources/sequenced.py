"""Who was sequenced in a cBioPortal study, and for which genes."""

import re
from pathlib import Path

import pandas as pd

from omics.core.columns import column_key
from omics.io.files import files_below
from omics.io.tables.fields import Fields
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_text
from omics.io.tables.strict_tsv import read_lead

_WHOLE = ("wxs", "wes", "wgs", "wxswgs")


def read_meta(path: Path) -> dict[str, str]:
    """Read a file of ``key: value`` lines."""
    with open_text(path) as lines:
        return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def with_sequenced(calls: pd.DataFrame, maf: Path, notes: list[str]) -> pd.DataFrame:
    """Add to a study's calls a row for each sequenced tumour that has none, and each tumour's ``panel_genes``.

    A tumour was sequenced if it has a call, or is in the MAF's ``#sequenced_samples``, a case list or the panel matrix.
    """
    files = files_below(maf.parent, 2)
    metas = [read_meta(path) for path in files if path.name.startswith("meta_")]
    listed = [line.partition(":")[2] for line in read_lead(maf)[0] if line.startswith("#sequenced_samples")]
    for path in (path for path in files if path.parent.name == "case_lists"):
        cases = read_meta(path)
        if path.stem.endswith("_sequenced") or cases.get("stable_id", "").endswith("_sequenced"):
            listed.append(cases.get("case_list_ids", ""))
    profile = next((meta for meta in metas if meta.get("data_filename") == maf.name.removesuffix(".gz")), {})
    matrices = [meta.get("data_filename") for meta in metas if meta.get("datatype") == "GENE_PANEL_MATRIX"]
    matrix = _panels(
        [p for p in files if p.name in matrices or re.match(r"data_gene(_panel)?_matrix", p.name)],
        profile.get("stable_id", "mutations"),
    )
    described = _panels([p for p in files if re.match(r"data_clinical.*sample", p.name)], "GENE_PANEL", "SEQ_ASSAY_ID")
    silent = {*" ".join(listed).split(), *matrix} - {*calls["sample"]}
    if silent:
        calls = pd.concat([calls, pd.DataFrame({"sample": sorted(silent), "filter": "PASS"})], ignore_index=True)
    panel = calls["sample"].map(lambda sample: matrix.get(sample) or profile.get("gene_panel") or described.get(sample))
    names = [name for name in panel.dropna().unique() if column_key(name) not in _WHOLE]
    if not names:
        return calls
    defined = [read_meta(path) for path in files if "panel" in path.name.lower() and not path.name.startswith("meta_")]
    genes = {one.get("stable_id"): ",".join(one["gene_list"].split()) for one in defined if "gene_list" in one}
    if undefined := sorted(set(names) - set(genes)):
        genes |= {name: ",".join(sorted(set(calls["gene"][panel == name].dropna()))) or "-" for name in undefined}
        notes.append(
            f"The study does not list the genes of {', '.join(undefined)}, so a panel is taken to hold those that are "
            "mutated in any of its tumours. Add cBioPortal's data_gene_panel_*.txt to the folder to use the real lists."
        )
    return calls.assign(panel_genes=panel.map(genes).where(~calls["sample"].duplicated()))


def _panels(paths: list[Path], *columns: str) -> dict[str, str]:
    """Return the panel of each sample that these tables give one."""
    found: dict[str, str] = {}
    for fields in (Fields(read_table(path, text=True), path) for path in paths):
        found |= fields.text(*columns).set_axis(fields.text("SAMPLE_ID")).dropna().to_dict()
    return found
