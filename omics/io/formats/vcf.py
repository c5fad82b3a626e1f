"""Somatic calls from a VCF: the tumour's read counts, and genes where VEP, SnpEff, bcftools or ANNOVAR added them."""

import logging
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.errors import InputError
from omics.io.formats.calls import accepting
from omics.io.formats.consequences import SEVERITY, annovar_effect, consequence_term
from omics.io.formats.vcf_header import Header, read_vcf_header
from omics.io.formats.vcf_samples import SampleFields
from omics.io.tables.records import open_bytes
from omics.io.tables.strict_tsv import cast_numbers, read_batches

logger = logging.getLogger(__name__)

MOST_ALLELES = 100
_NO_VARIANT = pa.array([".", "*", "<*>", "<NON_REF>"])
_NOT_SOMATIC = "(^|;)(SS=[^2]|STATUS=(Germline|StrongLOH|LikelyLOH|AFDiff))"  # VarScan and VarDict
_SOMATIC = "(^|;)(SOMATIC|SS=2)(;|$)"


def is_vcf(path: str | Path) -> bool:
    """Tell whether a file is a VCF, by its name or its first line."""
    with open_bytes(path) as stream:
        return b"##fileformat=VCF" in stream.read(32) or Path(path).name.lower().endswith((".vcf", ".vcf.gz"))


def read_vcf(path: str | Path, *, every_sample: bool = False) -> pd.DataFrame:
    """Read the rows of `read_sites` with an annotator's genes; with ``every_sample``, of tumours that lack them too."""
    header = read_vcf_header(path)
    if header.normals and not header.tumours:
        raise InputError(f"{path} has no tumour sample. Name it in a '##tumor_sample=' line of the header.")
    return _read(path, header, annotations=True, every_sample=every_sample)


def read_sites(path: str | Path) -> pd.DataFrame:
    """Read a row for each alternative allele of a VCF; of several tumours, a row for each that carries it.

    The columns are ``chrom``, ``pos``, ``ref``, ``alt``, ``filter``, and any ``build``, ``sample``, ``ref_counts``
    and ``alt_counts``. A tumour with no call gets a row with its name alone.
    """
    return _read(path, read_vcf_header(path), annotations=False)


def _read(path: str | Path, header: Header, *, annotations: bool, every_sample: bool = False) -> pd.DataFrame:
    tables, left_out = [], 0
    for columns in chain([[pa.array([], pa.string())] * header.width], read_batches(path, header.width)):
        table, unused = _calls(columns, header, path, annotations, every_sample)
        tables.append(table)
        left_out += unused
    if left_out:
        logger.info("%s: %d allele(s) are left out, as placeholders or in no tumour.", Path(path).name, left_out)
    called = {name for table in tables if header.tumours for name in pc.unique(table["sample"]).to_pylist()}
    silent = [name for name in header.tumours.values() if name not in called]
    # Of two unlabelled samples, the one without calls is the normal.
    if silent and not (called and len(header.tumours) == 2 and not header.normals):
        tables.append(pa.table({"sample": silent}))
    calls = pa.concat_tables(tables, promote_options="default").to_pandas(strings_to_categorical=True)
    if not header.tumours and "alt_counts" in calls and calls["alt_counts"].isna().all():
        calls = calls.drop(columns=["ref_counts", "alt_counts"])
    return calls.assign(build=header.build) if header.build else calls


def _calls(
    columns: list[pa.Array], header: Header, path: str | Path, annotations: bool, every_sample: bool
) -> tuple[pa.Table, int]:
    """Return the calls among some records, and how many of their alleles are in none."""
    lists = pc.split_pattern(columns[4], ",")
    record, offsets = pc.list_parent_indices(lists).to_numpy(), lists.offsets.to_numpy()
    number, alt, ref = np.arange(len(record)) - offsets[record] + 1, lists.values, columns[3].take(record)
    if number.max(initial=0) > MOST_ALLELES:
        raise InputError(f"{path} has a record with {number.max():,} alternative alleles. The limit is {MOST_ALLELES}.")
    tags = pc.dictionary_encode(columns[6])
    filters = pa.array(accepting(tags.dictionary.to_pandas()), pa.string()).take(tags.indices)
    filters = pc.if_else(pc.match_substring_regex(columns[7], _NOT_SOMATIC), "not somatic", filters).take(record)
    kept = ~pc.is_in(alt, _NO_VARIANT).to_numpy(False)[None]
    if len(header.normals) == 1:
        normal = SampleFields(columns[8], [columns[header.normals[0]]], record, number, path)
        declared = pc.match_substring_regex(columns[7], _SOMATIC).to_numpy(False)[record]
        filters = pc.if_else((normal.genotypes()[0] == 1) & ~declared, "not somatic", filters)
    if header.tumours:
        tumours = SampleFields(columns[8], [columns[column] for column in header.tumours], record, number, path)
        genotypes, counts = tumours.genotypes(), tumours.read_counts(ref, alt)
        if len(header.tumours) > 1:
            carried = np.where(np.isnan(genotypes), counts[1] > 0, genotypes == 1)
            kept = kept & (carried | (every_sample & carried.any(axis=0)))
        else:  # Some callers give a low allele fraction the genotype 0/0.
            seen = (counts[1, 0] > 0) & (np.diff(offsets)[record] == 1)
            absent = np.where(np.isnan(genotypes[0]), counts[1, 0] == 0, (genotypes[0] == 0) & ~seen)
            filters = pc.if_else(absent & pc.equal(filters, "PASS").to_numpy(False), "not in the tumour", filters)
    filters = pc.if_else(pc.match_substring_regex(alt, r"[<>\[\].]"), "structural", filters)
    allele, sample = np.nonzero(kept.T)
    rows = record[allele]
    calls = {"chrom": columns[0].take(rows), "pos": cast_numbers(columns[1], pa.int64(), path, "POS").take(rows)}
    calls |= {"ref": ref.take(allele), "alt": alt.take(allele), "filter": filters.take(allele)}
    if header.tumours:
        calls["sample"] = pa.array(header.tumours.values()).take(sample)
        calls["ref_counts"], calls["alt_counts"] = counts[:, sample, allele]
        if len(header.tumours) > 1:
            calls["filter"] = pc.if_else(carried[sample, allele], calls["filter"], "not in the tumour")
    elif not header.normals and (info := SampleFields.of_info(columns[7], record, number, path)):
        calls["ref_counts"], calls["alt_counts"] = info.read_counts(ref, alt)[:, 0, allele]
    if annotations and (header.layouts or pc.match_substring(columns[7], "Func.").true_count):
        sites = zip(*(cells.take(record).to_pylist() for cells in (columns[7], columns[3], lists)), number, strict=True)
        found = [_annotation(header, *site) for site in sites]
        names = dict.fromkeys(name for entry in found for name in entry)
        calls |= {name: pa.array([entry.get(name) for entry in found], pa.string()).take(allele) for name in names}
    return pa.table(calls), int(np.sum(~kept.any(axis=0)))


def _annotation(header: Header, text: str, ref: str, alts: list[str], number: int) -> dict[Any, str]:
    """Return the most severe of an allele's annotations."""
    info, alt = dict(item.partition("=")[::2] for item in text.split(";")), alts[number - 1]
    anchored = len({allele[:1] for allele in (ref, *alts) if allele != "*"}) == 1  # VEP then drops that base.
    spellings = {"CSQ": alt[1:] or "-"} if anchored and any(len(allele) != len(ref) for allele in alts) else {}
    entries = [
        entry
        for key, layout in header.layouts.items()
        for fields in info.get(key, "").split(",")
        for entry in [dict(zip(layout, fields.split("|"), strict=False))]
        if len(alts) == 1 or entry.get("allele") in (None, spellings.get(key, alt))
    ]
    for key in (key for key in info if key.startswith("Func.")):
        region, gene, effect = (
            unquote(info.get(f"{name}.{key[5:]}", "").replace("\\x", "%")) for name in ("Func", "Gene", "ExonicFunc")
        )
        found = zip(("symbol", "consequence", "other_genes"), annovar_effect(region, gene, effect), strict=True)
        entries.append({name: value for name, value in found if value})
    best = min(
        entries,
        key=lambda entry: SEVERITY.get(consequence_term(entry.get("consequence", "")), len(SEVERITY)),
        default={},
    )
    return {name: value for name, value in best.items() if name not in (None, "allele")}
