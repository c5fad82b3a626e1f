"""Somatic mutations from MAF, ICGC, VCF and plain tables, as one table with one row a mutation."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from omics.core.builds import genome_build, plain_chromosome
from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.formats.consequences import SEVERITY, consequence_term
from omics.io.formats.vcf import is_vcf, read_vcf
from omics.io.tables.fields import (
    CHROMOSOME,
    PATIENT,
    SAMPLE,
    Fields,
    named,
    recode,
    stem,
)
from omics.io.tables.reader import read_table

LAST_POSITION = 2**31 - 1
POSITION = ("Start_Position", "pos", "chromosome_start", "position", "start")
REFERENCE = ("Reference_Allele", "ref", "reference_genome_allele", "reference")
ALTERNATIVE = ("Tumor_Seq_Allele2", "alt", "mutated_to_allele", "Tumor_Seq_Allele", "var")
GENE = ("Hugo_Symbol", "symbol", "gene_symbol", "gene_name", "gene", "gene_affected", "gene_id")
CONSEQUENCE = ("Variant_Classification", "consequence", "consequence_type", "effect")
_REF_COUNTS = ("t_ref_count", "ref_counts", "ref_count", "i_t_ref_count", "tumor_ref_count", "tumor_reads1")
_ALT_COUNTS = (
    *("t_alt_count", "alt_counts", "alt_count", "mutant_allele_read_count", "var_counts"),
    *("i_t_alt_count", "tumor_alt_count", "tumor_reads2"),
)
_CODON = ("HGVSp_Short", "HGVSp", "aa_mutation", "Protein_Change", "Amino_Acid_Change", "Protein_position")
_KEPT = ("major_cn", "minor_cn", "cluster_id", "prevalence_std", "tumour_content")
_KEPT_TEXT = ("purity_source", "copy_number_source")
_PREVALENCE = ("prevalence", "cellular_prevalence")
_DEPTH = ("t_depth", "total_read_count", "depth")
_TRANSCRIPT = ("transcripts", "Transcript_ID", "transcript_affected", "transcript")
_BASE = ("coding_position", "HGVSc", "CDS_position", "cds_mutation")
_STATUS = ("Mutation_Status", "somatic_status")
BUILD = ("NCBI_Build", "assembly_version", "build")
COUNTS = (*_REF_COUNTS, *_ALT_COUNTS, *_DEPTH)
FILTERS = ("FILTER", *_STATUS)
_NUMBERS = (*CHROMOSOME, *POSITION, *COUNTS, *_PREVALENCE, *_KEPT, "coding_length")
_TEXT = (
    *(*SAMPLE, *PATIENT, *REFERENCE, *ALTERNATIVE, "Tumor_Seq_Allele1", *FILTERS, *BUILD),
    *(*GENE, *_TRANSCRIPT, *CONSEQUENCE, *_BASE, *_CODON, *_KEPT_TEXT),
)


def read_mutations(path: str | Path, *, allow_empty: bool = False) -> pd.DataFrame:
    """Read a MAF, an ICGC simple somatic mutation file, a VCF or a plain table. See `tidy_mutations`.

    With ``allow_empty``, a table without rows is one tumour, named after the file, that has no call.
    """
    if is_vcf(path):
        return tidy_mutations(read_vcf(path), path)
    table = read_table(path, text=named(*_TEXT), columns=named(*_TEXT, *_NUMBERS), allow_empty=allow_empty)
    return tidy_mutations(table if len(table) else pd.DataFrame({"sample": [stem(path)], "gene": np.nan}), path)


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
        ``patient``, ``major_cn``, ``minor_cn``, and ``prevalence`` with the other columns of `with_prevalence`.
    """
    fields = Fields(table.reset_index(drop=True), source)
    if table.empty:
        raise InputError(f"{source} has no rows, so it holds no mutations.")
    if not fields.has(*GENE) and not (fields.has(*CHROMOSOME) and fields.has(*POSITION)):
        raise InputError(f"{source} holds no mutations: it needs 'Hugo_Symbol', or 'Chromosome' and 'Start_Position'.")
    consequence = recode(fields.text(*CONSEQUENCE), consequence_term)
    tidy = fields.identifiers().assign(
        **_genes(fields, consequence),
        chrom=recode(fields.text(*CHROMOSOME), plain_chromosome),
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
    return _one_row_each(tidy)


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


def read_alleles(fields: Fields) -> dict[str, pd.Series]:
    """Return the reference and the variant allele of each row, in capitals. VarScan's indels become VCF's."""
    spellings = (REFERENCE, ALTERNATIVE, ("Tumor_Seq_Allele1",))
    distinct, rows = _distinct(fields, *spellings)
    ref, alt, other = (recode(distinct.text(*names), str.upper) for names in spellings)
    alt = alt.where(alt.notna() & (alt != ref), other)  # Some centres put the variant first.
    if signed := [allele for allele in alt.dropna().unique() if re.fullmatch(r"[+-][ACGTN]+", allele)]:
        indel, longer = alt.isin(signed), ref + alt.str[1:]
        deletes = indel & (alt.str[0] == "-")
        ref, alt = ref.mask(deletes, longer), alt.mask(indel, longer).mask(deletes, ref)
    return {name: pd.Series(bases.to_numpy()[rows], fields.table.index) for name, bases in (("ref", ref), ("alt", alt))}


def _distinct(fields: Fields, *spellings: tuple[str, ...]) -> tuple[Fields, np.ndarray]:
    """Return the distinct rows of a few columns, which are quicker to work on, and each row's place among them."""
    columns = [column for names in spellings if (column := find_column(fields.table, *names))]
    rows = np.zeros(len(fields.table), int)
    for column in columns:
        codes, values = pd.factorize(fields.table[column])
        rows = pd.factorize(rows * (len(values) + 1) + codes + 1)[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(rows), prepend=-1))
    return Fields(fields.table[columns].iloc[first], fields.source), rows


def _coding_positions(fields: Fields) -> dict[str, pd.Series]:
    """Find how far into the coding sequence each mutation lies, and that sequence's length, in bases."""

    def extract(pattern: str, *names: str) -> pd.Series:
        search = re.compile(pattern).search
        return recode(fields.text(*names), lambda text: (found := search(text)) and found[1]).astype(float)

    position = extract(r"(?:^|(?<![a-z])c\.)[ACGT]?(\d{1,9})", *_BASE)
    codon = extract(r"(?:^|p\.)\(?[A-Za-z*]{0,3}(\d{1,9})", *_CODON) if position.isna().any() else position
    length = fields.number("coding_length").fillna(extract(r"/(\d{1,9})$", "CDS_position"))
    return {"coding_position": position.fillna(3 * codon), "coding_length": length}


def read_whole_numbers(fields: Fields, names: tuple[str, ...]) -> pd.Series:
    """Return positions or read counts."""
    values = fields.number(*names, count=True)
    fields.refuse(values > LAST_POSITION, names, f"The limit is {LAST_POSITION:,}")
    return values


def read_depths(fields: Fields) -> dict[str, pd.Series]:
    """Return the tumour's reads with the reference and with the variant allele."""
    ref, alt, depth = (read_whole_numbers(fields, names) for names in (_REF_COUNTS, _ALT_COUNTS, _DEPTH))
    ref = ref.fillna(depth - alt)
    return {"ref_counts": ref.where(ref >= 0), "alt_counts": alt}  # A depth below the variant's count is unusable.


def read_filters(fields: Fields) -> pd.Series:
    """Return "PASS" for each row, or why it is not a somatic call to rely on."""
    distinct, rows = _distinct(fields, ("FILTER",), _STATUS)
    filters = recode(
        distinct.text("FILTER"), lambda text: "PASS" if column_key(normalize("NFKC", text)) == "pass" else text
    )
    status = recode(distinct.text(*_STATUS), str.casefold)
    filters = filters.where(filters.notna(), "PASS").mask(status.isin(["germline", "loh", "wildtype"]), "not somatic")
    return pd.Series(filters.to_numpy()[rows], fields.table.index)


def _one_row_each(tidy: pd.DataFrame) -> pd.DataFrame:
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
