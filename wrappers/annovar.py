"""ANNOVAR as an annotation engine. It is written from the documentation and tested on published outputs only."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.annotation.annotate import ANNOTATION_COLUMNS, Annotation
from omics.clonality.variants import check_build, minimal_edits
from omics.core.builds import genome_build
from omics.errors import InputError, ToolError
from omics.io.formats.consequences import UNTRANSLATED, annovar_effect
from omics.io.tables.reader import read_table
from wrappers.process import DEFAULT_TIME_LIMIT, Launcher, Tool, workspace

_SITE = ["Chr", "Start", "End", "Ref", "Alt"]
_CHANGE = re.compile(r"([^:,;]+):([^:,;]+):exon\d+:c\.[ACGT]*(\d+)[^:,;]*(?::(p\.[^:,;]+))?")
ANNOVAR = Tool(
    "table_annovar.pl",
    remedy="ANNOVAR (non-profit use only) comes from its authors, after registration at "
    "annovar.openbioinformatics.org. Put its folder on the search path.",
    version_arguments=(),
    version_pattern=r"Version:\W*(?:Date: *)?(\S+)",
)


def run_annovar(
    variants: pd.DataFrame, genes: Path, log: Path, *, launcher: Launcher = (), time_limit: float = DEFAULT_TIME_LIMIT
) -> Annotation:
    """Annotate the rows of `omics.clonality.variants.read_variants`. Working files lie beside ``log`` meanwhile.

    ``genes`` is a gene database, ``BUILD_PROTOCOL.txt``, with ``BUILD_PROTOCOLMrna.fa`` beside it.
    """
    if (named := re.fullmatch(r"([^\W_]+)_(\w+)\.txt", genes.name, re.ASCII)) is None:
        raise InputError(f"{genes} is not one of ANNOVAR's gene files. Name one such as humandb/hg19_refGene.txt.")
    for path in (genes, genes.with_name(f"{genes.stem}Mrna.fa")):
        if not path.is_file():
            raise InputError(f"ANNOVAR needs {path}. Fetch it with annotate_variation.pl -downdb.")
    build, protocol = named.groups()
    check_build(variants, genome_build(build))
    tool, variants = replace(ANNOVAR, launcher=launcher, time_limit=time_limit), variants.reset_index(drop=True)
    engine, sites = f"ANNOVAR {tool.version()}", to_avinput(variants)
    usable = sites.loc[sites["problem"].isna(), _SITE]
    if usable.empty:
        return Annotation.joined(variants, sites[["problem"]], engine)
    with workspace(log) as folder:
        # ANNOVAR passes its arguments on through a shell, so it is given only plain names in its working folder.
        Path(folder, "humandb").symlink_to(genes.parent.resolve())
        usable.drop_duplicates().to_csv(Path(folder, "in.avinput"), sep="\t", index=False, header=False)
        tool.run(
            *("in.avinput", "humandb/", "-buildver", build, "-out", "out", "-protocol", protocol),
            *("-operation", "g", "-remove", "-nastring", ".", "-polish"),
            log=log,
            cwd=Path(folder),
        )
        try:
            table = read_multianno(Path(folder, f"out.{build}_multianno.txt"))
        except InputError as error:
            raise ToolError(f"{engine} reported success, but its table cannot be read: {error}") from error
    found = usable.merge(table.drop_duplicates(_SITE), on=_SITE, how="left", indicator=True).set_axis(usable.index)
    if absent := (found["_merge"] != "both").sum():
        raise ToolError(f"{engine} reported success, but its table lacks {absent} of {len(found)} variants. See {log}.")
    found = found.reindex(sites.index)
    return Annotation.joined(
        variants, found.assign(problem=sites["problem"].where(sites["problem"].notna(), found["problem"])), engine
    )


def to_avinput(variants: pd.DataFrame) -> pd.DataFrame:
    """Return ANNOVAR's five input columns as text, and ``problem`` for a row that it cannot take."""
    edits = minimal_edits(variants).astype(dict.fromkeys(["chrom", "removed", "inserted", "problem"], object))
    inserts = edits["start"] == edits["end"]
    sites = {
        "Chr": edits["chrom"].replace("MT", "M"),
        "Start": edits["start"] + 1 - inserts,
        "End": edits["end"],
        "Ref": np.where(edits["removed"] != "", edits["removed"], np.where(inserts, "-", "0")),
        "Alt": edits["inserted"].replace("", "-"),
    }
    odd = ~edits["chrom"].map(str).map(re.compile(r"[\w.-]+").fullmatch).astype(bool)
    return pd.DataFrame(sites).astype(str).assign(problem=edits["problem"].mask(odd, "chromosome not understood"))


def read_multianno(path: str | Path) -> pd.DataFrame:
    """Read ANNOVAR's table into its five input columns and those of `Annotation`."""
    table = read_table(path, text=True)
    suffix = next((name.removeprefix("Func.") for name in table if name.startswith("Func.")), "refGene")
    columns = [f"{name}.{suffix}" for name in ("Func", "Gene", "ExonicFunc", "AAChange")]
    if lacking := [name for name in (*_SITE, *columns) if name not in table]:
        raise InputError(f"{path} is not an ANNOVAR table with genes: it has no column '{lacking[0]}'.")
    rows = [_interpret(*cells) for cells in table[columns].fillna(".").to_numpy()]
    return table[_SITE].join(pd.DataFrame(rows, columns=ANNOTATION_COLUMNS))


def _interpret(regions: str, names: str, effects: str, changes: str) -> dict[str, object]:
    region = re.split("[;,]", regions)[0]
    if region == ".":
        return {"problem": "not annotated by ANNOVAR"}
    if region == "intergenic":  # The two genes that ANNOVAR names here only flank the variant.
        return {"region": region, "consequence": "intergenic_variant"}
    genes = [name for name in dict.fromkeys(re.split("[;,]", re.sub(r"\(.*?\)", "", names))) if name != "NONE"]
    effect = UNTRANSLATED if effects in (".", "unknown") else effects
    # Of overlapping genes, only those with the stated effect are among the changes.
    changed = [name for name in genes if f",{name}:" in f",{changes}"] if regions == "exonic" else []
    gene, consequence, others = annovar_effect(regions, ",".join(changed) or names, effect)
    # The order of transcripts changes from run to run, so the one with the farthest position is taken.
    listed = [(int(position), own, name, protein) for own, name, position, protein in _CHANGE.findall(changes)]
    listed = [change for change in listed if change[1] == gene]
    row: dict[str, object] = {"gene": gene, "genes": ",".join(genes), "other_genes": others, "consequence": consequence}
    row["region"] = "splicing" if consequence == "splice_site_variant" else region
    if listed:
        position, _, name, protein = max(listed)
        row |= {"transcript": name, "coding_position": position, "protein_change": protein or None}
    return row
