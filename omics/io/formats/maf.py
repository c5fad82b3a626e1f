"""Somatic mutations from MAF, ICGC, VCF and plain tables, as one table with one row a mutation."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.builds import genome_build, plain_chromosomes
from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.formats.calls import (
    ALTERNATIVE,
    COUNTS,
    FILTERS,
    REFERENCE,
    read_alleles,
    read_depths,
    read_filters,
    read_whole_numbers,
)
from omics.io.formats.consequences import PROMOTER, SEVERITY, annovar_effect, consequence_term
from omics.io.formats.vcf import is_vcf, read_vcf
from omics.io.tables.fields import CHROMOSOME, PATIENT, SAMPLE, Fields, named, recode, sample_of_file
from omics.io.tables.reader import read_table

POSITION = ("Start_Position", "pos", "chromosome_start", "position", "start")
GENE = ("Hugo_Symbol", "symbol", "gene_symbol", "gene_name", "gene", "gene_affected", "hugoGeneSymbol", "gene_id")
CONSEQUENCE = ("Variant_Classification", "consequence", "consequence_type", "effect", "mutationType")
BUILD = ("NCBI_Build", "assembly_version", "build")
_CODON = ("HGVSp_Short", "HGVSp", "aa_mutation", "Protein_Change", "Amino_Acid_Change", "Protein_position")
_KEPT = ("major_cn", "minor_cn", "cluster_id", "prevalence_std", "tumour_content")
_KEPT_TEXT = ("purity_source", "copy_number_source", "other_genes", "panel_genes")
_PREVALENCE = ("prevalence", "cellular_prevalence")
_TRANSCRIPT = ("transcripts", "Transcript_ID", "transcript_affected", "transcript")
_BASE = ("coding_position", "HGVSc", "CDS_position", "cds_mutation")
_NUMBERS = named(*CHROMOSOME, *POSITION, *COUNTS, *_PREVALENCE, *_KEPT, "coding_length")
_TEXT = named(
    *(*SAMPLE, *PATIENT, *REFERENCE, *ALTERNATIVE, "Tumor_Seq_Allele1", *FILTERS, *BUILD),
    *(*GENE, *_TRANSCRIPT, *CONSEQUENCE, *_BASE, *_CODON, *_KEPT_TEXT),
)
_ANNOVAR = re.compile(r"(func|gene|exonicfunc|aachange)(\w*gene\w*)")
# The 400 bases before TERT's start codon, on chromosome 5 of either build. The two overlap, and hold both hotspots.
_TERT_PROMOTER = 1_294_990, 1_295_505


def read_mutations(path: str | Path, *, allow_empty: bool = False, every_sample: bool = False) -> pd.DataFrame:
    """Read a MAF, a VCF, ICGC's simple somatic mutations, ANNOVAR's table or a plain one. See `tidy_mutations`.

    Parameters
    ----------
    path
        The file.
    allow_empty
        A table without rows is then one tumour, named after the file, that has no call.
    every_sample
        In a VCF of several tumours, keep the read counts of those that lack a call, as "not in the tumour".
    """
    if is_vcf(path):
        table = read_vcf(path, every_sample=every_sample)
    else:
        table = read_table(path, text=_is_text, columns=lambda name: _is_text(name) or _NUMBERS(name), allow_empty=True)
        if not len(table.index) and not allow_empty:
            raise InputError(
                f"{path} has no rows of mutations, so it does not say who was sequenced. For a tumour without calls, "
                "keep a row that holds only its name."
            )
    if table.empty:
        table = pd.DataFrame({"sample": [sample_of_file(path)], "gene": np.nan})
    return tidy_mutations(table, path)


def _is_text(column: str) -> bool:
    return _TEXT(column) or bool(_ANNOVAR.fullmatch(column_key(column)))


def tidy_mutations(table: pd.DataFrame, source: str | Path = "The mutation table") -> pd.DataFrame:
    """Bring a table of mutations to the standard columns, with one row for each mutation of each sample.

    Rows that repeat a mutation, one for each transcript, become the one with the most severe consequence. A row
    with nothing but a sample stands for a tumour that was sequenced and has no call.

    Returns
    -------
    pandas.DataFrame
        ``sample``, ``gene`` (the symbol, or else the Ensembl identifier), ``gene_id``, ``transcripts``, ``chrom``,
        ``pos``, ``ref``, ``alt``, ``consequence`` (a Sequence Ontology term), ``coding_position``,
        ``coding_length``, ``ref_counts``, ``alt_counts``, ``filter`` and ``build``. Where the table has them, also
        ``patient``, ``major_cn``, ``minor_cn``, ``other_genes`` (those that the call alters too), ``panel_genes``
        (in any one row of a sample), and ``prevalence`` with the other columns of `with_prevalence`.
    """
    fields = Fields(_with_annovars_genes(table.reset_index(drop=True)), source)
    if table.empty:
        raise InputError(f"{source} has no rows, so it holds no mutations.")
    if not fields.has(*GENE) and not (fields.has(*CHROMOSOME) and fields.has(*POSITION)):
        raise InputError(f"{source} holds no mutations: it needs 'Hugo_Symbol', or 'Chromosome' and 'Start_Position'.")
    consequence = recode(fields.text(*CONSEQUENCE), consequence_term)
    tidy = fields.identifiers().assign(
        **_genes(fields, consequence),
        chrom=plain_chromosomes(fields.text(*CHROMOSOME)),
        pos=read_whole_numbers(fields, POSITION),
        **read_alleles(fields),
        consequence=consequence,
        **_coding_positions(fields),
        **read_depths(fields),
        filter=read_filters(fields),
        build=recode(fields.text(*BUILD), genome_build),
        **{name: fields.number(name) for name in _KEPT if fields.has(name)},
        **{name: fields.text(name) for name in _KEPT_TEXT if fields.has(name)},
    )
    if fields.has(*_PREVALENCE):
        tidy["prevalence"] = fields.number(*_PREVALENCE)
        fields.refuse((tidy["prevalence"] < 0) | (tidy["prevalence"] > 1), _PREVALENCE, "It must lie between 0 and 1")
    beside = tidy["consequence"].isin(["upstream_gene_variant", "5_prime_UTR_variant"]) & (tidy["gene"] == "TERT")
    tidy.loc[beside & (tidy["pos"].between(*_TERT_PROMOTER) | tidy["pos"].isna()), "consequence"] = PROMOTER
    return one_row_each(tidy)


def _with_annovars_genes(table: pd.DataFrame) -> pd.DataFrame:
    """Turn the columns of ANNOVAR's first gene database into ours, unless the table has its own genes."""
    names = filter(None, map(_ANNOVAR.fullmatch, map(column_key, table)))
    database = next((name[2] for name in names if name[1] == "func"), None)
    if database is None or find_column(table, *GENE):
        return table
    fields = Fields(table, "")
    cells = [fields.text(f"{name}.{database}").replace(np.nan, "") for name in ("Func", "Gene", "ExonicFunc")]
    effects = pd.DataFrame(map(cache(annovar_effect), *cells), table.index, ["gene", "consequence", "other_genes"])
    return table.assign(**effects, HGVSc=fields.text(f"AAChange.{database}"))


def _genes(fields: Fields, consequence: pd.Series) -> dict[str, pd.Series]:
    def ensembl(prefix: str, *names: str) -> pd.Series:
        return recode(fields.text(*names), lambda text: ",".join(re.findall(rf"{prefix}\d+", text)) or None)

    gene_id = ensembl("ENSG", "gene_id", "gene_affected", *(("Gene",) if fields.has("Gene") else GENE))
    symbol = recode(fields.text(*GENE), lambda name: None if re.match(r"(Unknown|NONE|-)$|ENSG\d", name) else name)
    in_gene = consequence != "intergenic_variant"
    return {
        "gene": symbol.where(symbol.notna(), gene_id).where(in_gene),
        "gene_id": gene_id.where(in_gene),
        "transcripts": ensembl("ENST", *_TRANSCRIPT),
    }


def _coding_positions(fields: Fields) -> dict[str, pd.Series]:
    """Find how far into the coding sequence each mutation lies, and that sequence's length, in bases."""

    def extract(pattern: str, *names: str) -> pd.Series:
        search = re.compile(pattern).search
        return recode(fields.text(*names), lambda text: (found := search(text)) and found[1]).astype(float)

    position = extract(r"(?:^|(?<![a-z])c\.)[ACGT]?(\d{1,9})", *_BASE)
    codon = extract(r"(?:^|p\.)\(?[A-Za-z*]{0,3}(\d{1,9})", *_CODON) if position.isna().any() else position
    length = fields.number("coding_length").fillna(extract(r"/(\d{1,9})$", "CDS_position"))
    return {"coding_position": position.fillna(3 * codon), "coding_length": length}


def one_row_each(tidy: pd.DataFrame) -> pd.DataFrame:
    """Keep each mutation's most severe row. Between genes, the one with more affected transcripts wins."""
    mutation = tidy.groupby(["sample", "chrom", "pos", "ref", "alt"], dropna=False, sort=False).ngroup()
    repeats = mutation.duplicated(keep=False) & tidy["pos"].notna()
    if not repeats.any():
        return tidy
    rows = tidy[repeats].assign(
        mutation=mutation,
        failed=tidy["filter"] != "PASS",
        severity=tidy["consequence"].map(SEVERITY).fillna(len(SEVERITY)),
        reads=-(tidy["ref_counts"] + tidy["alt_counts"]),
    )
    rows["support"] = -rows.groupby(["mutation", "gene", "severity"], dropna=False)["sample"].transform("size")
    order = ["mutation", "failed", "severity", "support", "reads", "gene", "coding_position"]
    best = rows.sort_values(order, ascending=[True] * 6 + [False]).drop_duplicates("mutation")
    in_best_gene = rows["gene"] == rows["mutation"].map(best.set_index("mutation")["gene"])
    names = rows[in_best_gene].dropna(subset="transcripts").drop_duplicates(["mutation", "transcripts"])
    joined = (names["transcripts"] + ",").groupby(names["mutation"]).sum().astype(str).str.rstrip(",")
    best["transcripts"] = best["mutation"].map(joined).astype(object)
    kept = np.sort(np.concatenate([tidy.index[~repeats], best.index]))
    tidy.loc[best.index, "transcripts"] = best["transcripts"]
    return tidy.loc[kept].reset_index(drop=True)
