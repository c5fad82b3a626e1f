"""Lists of variants to annotate, and one form for the alleles of VCF, MAF, ANNOVAR and VarScan."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from omics.core.builds import genome_build, plain_chromosomes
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
from omics.io.formats.consequences import consequence_term
from omics.io.formats.maf import BUILD, CONSEQUENCE, GENE, POSITION
from omics.io.formats.vcf import is_vcf, read_sites
from omics.io.tables.fields import CHROMOSOME, PATIENT, SAMPLE, Fields, named, recode
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_text, read_line

NO_VARIANT = "no variant"
"""The problem of a row that only says that a tumour was sequenced."""
_AVINPUT = ["chrom", "pos", "end", "ref", "alt"]
_ALLELES = re.compile(r"([ACGTN]+|-|0) ([ACGTN]+|-)")
_END = ("End_Position", "end", "chromosome_end")


def read_variants(path: str | Path) -> pd.DataFrame:
    r"""Read variants for `annotate_variants`.

    Parameters
    ----------
    path
        A VCF, a MAF, ANNOVAR's input, VarScan's output or a table.

    Returns
    -------
    pandas.DataFrame
        Each row's ``chrom``, ``pos``, ``ref`` and ``alt``, and any sample, read counts and filter.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "calls.csv")).write_text("chrom,pos,ref,alt\n12,25245350,C,T\n")
    >>> read_variants(path)["pos"].tolist()
    [25245350]
    """
    if is_vcf(path):
        return tidy_variants(read_sites(path), path)
    if Path(path).suffix.lower() not in (".xlsx", ".parquet") and (rows := _avinput_rows(path)):
        return tidy_variants(pd.DataFrame(rows).reindex(columns=range(5)).set_axis(_AVINPUT, axis=1), path)
    text = (*SAMPLE, *PATIENT, *REFERENCE, *ALTERNATIVE, "Tumor_Seq_Allele1", *FILTERS, *BUILD, *GENE, *CONSEQUENCE)
    wanted = named(*text, *CHROMOSOME, *POSITION, *_END, *COUNTS)
    table = read_table(path, text=named(*text), columns=wanted, allow_empty=True)
    if table.columns.empty:
        raise InputError(f"{path} is not a VCF, a MAF, ANNOVAR's input, or a table with chrom, pos, ref and alt.")
    return tidy_variants(table, path)


def _avinput_rows(path: str | Path) -> list[list[str]]:
    """Return the rows of ANNOVAR's input, or none for another format. It has no header, and free text after a site."""
    with open_text(path) as stream:
        lines = iter(lambda: read_line(stream, Path(path)), "")
        lines = (line for line in lines if line.strip() and not re.match("(?i)#(?!chr)", line))
        first = next(lines, "")
        if not re.match(r"\s*\S+\s+\d+\s+\d+\s", first):
            return []
        return [line.split(maxsplit=5)[:5] for line in chain([first], lines)]


def tidy_variants(table: pd.DataFrame, source: str | Path = "The variant table") -> pd.DataFrame:
    """Return each row's ``chrom``, ``pos``, ``ref`` and ``alt``, and what else makes it a mutation.

    Where the table has them, these are ``sample``, ``patient``, ``end``, ``ref_counts``, ``alt_counts``, ``filter``,
    ``consequence`` and ``build``. A row that names a tumour but no variant is kept, with ``pos`` missing.
    """
    fields = Fields(table.set_axis(range(len(table)), copy=False), source)
    for names in (CHROMOSOME, POSITION, REFERENCE, ALTERNATIVE):
        fields.require(*names)
    owners = {
        name: fields.text(*names) for name, names in (("sample", SAMPLE), ("patient", PATIENT)) if fields.has(*names)
    }
    sites = {"chrom": fields.text(*CHROMOSOME), "pos": read_whole_numbers(fields, POSITION)}
    variants = pd.DataFrame(owners | sites | read_alleles(fields), copy=False)
    if len(unplaced := variants.index[variants["chrom"].isna() | variants["pos"].isna()]):
        said = variants.drop(columns=list(owners)).assign(gene=fields.text(*GENE)).notna().any(axis=1)
        for name, names in (("chrom", CHROMOSOME), ("pos", POSITION)):
            fields.refuse(variants[name].isna() & said, names, "Every variant needs a value")
    variants["pos"] = variants["pos"].astype("Int64" if len(unplaced) else np.int64)
    if fields.has(*CONSEQUENCE):
        variants["consequence"] = recode(fields.text(*CONSEQUENCE), consequence_term)
    if fields.has(*_END):
        variants["end"] = read_whole_numbers(fields, _END).astype("Int64")
    if fields.has(*COUNTS):
        variants = variants.assign(**{name: reads.astype("Int64") for name, reads in read_depths(fields).items()})
    if fields.has(*FILTERS):
        variants["filter"] = read_filters(fields)
    return variants.assign(build=recode(fields.text(*BUILD), genome_build)) if fields.has(*BUILD) else variants


def check_build(variants: pd.DataFrame, build: str | None) -> None:
    """Refuse genes of another genome build than the variants, where both are known."""
    if build and "build" in variants and (others := set(variants["build"].dropna()) - {build}):
        raise InputError(f"The variants are on {min(others)} and the genes on {build}. Give genes on {min(others)}.")


def minimal_edits(variants: pd.DataFrame, genome: Iterable[str] | None = None) -> pd.DataFrame:
    """Reduce each variant to the bases that it removes and inserts.

    Returns ``chrom`` (without "chr"), ``start`` and ``end`` (from 0, end exclusive; equal for an insertion),
    ``removed`` (empty if the table does not spell it out), ``inserted``, ``inserted_length``, and ``problem`` for a
    row that is unusable. Text is categorical. ``genome`` is as in `plain_chromosomes`.
    """
    (ref, refs), (alt, alts), (chrom, chroms) = (pd.factorize(variants[name]) for name in ("ref", "alt", "chrom"))
    refs, alts = (np.array([*map(str, alleles), ""], dtype=object) for alleles in (refs, alts))
    codes, pairs = pd.factorize(ref % len(refs) * len(alts) + alt % len(alts))
    alleles = zip(refs[pairs // len(alts)], alts[pairs % len(alts)], strict=True)
    distinct = pd.DataFrame([minimal_edit(*pair) for pair in alleles], columns=["shift", "removed", "inserted", "ok"])
    pos = variants["pos"].to_numpy(np.int64, na_value=0)
    start = pos - 1 + distinct["shift"].to_numpy(int)[codes]
    length, misfit, unspelt = _lengths(distinct["removed"])[codes], False, (refs == "0")[ref]
    if "end" in variants:  # ANNOVAR's way to give a long deletion is 0 and its span.
        span = variants["end"].to_numpy(float, na_value=np.nan) - pos + 1
        misfit = (refs != "-")[ref] & ~np.isnan(span) & (span != _lengths(refs)[ref]) & ~unspelt
        length = np.where(unspelt & (span > 0), span, length).astype(np.int64)
    problems = {
        NO_VARIANT: variants["pos"].isna().to_numpy(),
        "alleles not understood": ~distinct["ok"].to_numpy(bool)[codes],
        "span does not fit the alleles": misfit | (unspelt & (length == 0)),
    }
    edits = {
        "chrom": pd.Categorical(plain_chromosomes(pd.Series(chroms, dtype=object), genome)).take(
            chrom, allow_fill=True
        ),
        "start": start,
        "end": start + length,
        **{name: pd.Categorical(distinct[name])[codes] for name in ("removed", "inserted")},
        "inserted_length": _lengths(distinct["inserted"])[codes],
        "problem": pd.Categorical.from_codes(np.select([*problems.values()], range(len(problems)), -1), [*problems]),
    }
    return pd.DataFrame(edits, index=variants.index, copy=False)


def _lengths(alleles: Iterable[str]) -> np.ndarray:
    return np.array([len(bases) for bases in alleles], dtype=np.int64)


def minimal_edit(ref: str, alt: str) -> tuple[int, str, str, bool]:
    """Return how far past the stated position an edit starts, what it removes and inserts, and whether it is valid."""
    if ref == alt or not _ALLELES.fullmatch(f"{ref} {alt}"):
        return 0, "", "", False
    if ref == "-":
        return 1, "", alt, True
    ref, alt = ref.strip("0"), alt.strip("-")
    tail = _shared_length(ref[::-1], alt[::-1])
    if tail == min(len(ref), len(alt)) > 0 and ref[0] == alt[0]:  # Keep a VCF's first base as the anchor.
        tail -= 1
    ref, alt = ref[: len(ref) - tail], alt[: len(alt) - tail]
    head = _shared_length(ref, alt)
    return head, ref[head:], alt[head:], True


def _shared_length(first: str, second: str) -> int:
    length, most = 0, min(len(first), len(second))
    while length < most and first[length] == second[length]:
        length += 1
    return length
