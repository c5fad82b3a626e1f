"""Transcripts and exons from the rows of a GTF or GFF3, as GENCODE, Ensembl and RefSeq write them."""

from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from omics.errors import InputError
from omics.io.tables.strict_tsv import cast_numbers, read_batches

_PARTS = pa.array(["exon", "CDS", "stop_codon"])
_UNUSED = pa.array(
    ["five_prime_UTR", "three_prime_UTR", "UTR", "start_codon", "biological_region", "match", "cDNA_match"]
)
_CANONICAL = "MANE[_ ]Select|Ensembl_canonical|RefSeq Select"
_DECAYS = '(transcript_type|biotype)[= ]"?(nonsense_mediated|non_stop)_decay'


def read_features(path: str | Path, *, is_gtf: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of a `GeneModel`. A transcript that is marked for decay codes for nothing."""
    batches = [_batch(columns, path, is_gtf) for columns in read_batches(path, 9, sequences=True)]
    parts, runs, named = (pa.concat_tables(tables) for tables in zip(*batches, strict=True))
    if not len(parts):
        raise InputError(f"{path} has no row of the type 'exon' or 'CDS'. Give a whole gene model.")
    if runs["transcript"].null_count:
        raise InputError(f"{path} is damaged: an exon names no transcript ('transcript_id' or 'Parent').")
    parts = parts.to_pandas(self_destruct=True, split_blocks=True)
    run = np.cumsum(parts.pop("starts_run").to_numpy()) - 1
    runs = runs.to_pandas() if is_gtf else _with_parents(runs, named.to_pandas())
    owner = runs.groupby(["chrom", "gene_id", "transcript"], sort=False, dropna=False).ngroup()
    if owner.index.is_unique:
        parts["owner"] = owner.to_numpy()[run]
    else:
        parts = parts.assign(run=run).join(owner.rename("owner"), on="run").reset_index(drop=True)
    transcripts = runs[~owner.duplicated().to_numpy()].reset_index(drop=True)
    transcripts = transcripts.join(parts.groupby("owner").agg({"start": "min", "end": "max"}))
    coding = parts[parts["is_coding"] & ~transcripts.pop("decays").to_numpy(bool)[parts["owner"]]]
    spans = coding.groupby("owner").agg(cds_start=("start", "min"), cds_end=("end", "max"))
    reverse = (transcripts["strand"] == "-").to_numpy()[coding["owner"]]
    leading = pd.Series(np.where(reverse, -coding["end"], coding["start"]), coding.index).groupby(coding["owner"])
    spans["phase"] = coding["phase"][leading.idxmin()].to_numpy()
    transcripts = transcripts.join(spans.reindex(transcripts.index, fill_value=0).astype(np.int64))
    has_exons = np.bincount(parts["owner"], ~parts["is_coding"]) > 0  # Some models list only the CDS.
    exons = parts.loc[~parts["is_coding"] | ~has_exons[parts["owner"]], ["owner", "start", "end"]]
    gene_id = _first_known(transcripts["gene_id"], transcripts["transcript"])
    names = {"gene": _first_known(transcripts["gene"], gene_id), "gene_id": gene_id}
    names["transcript"] = transcripts["transcript"]
    return transcripts.assign(**{name: values if is_gtf else _bare(values) for name, values in names.items()}), exons


def _batch(columns: list[pa.Array], path: str | Path, is_gtf: bool) -> tuple[pa.Table, pa.Table, pa.Table]:
    """Return the parts of transcripts, the transcript of each run of parts, and GFF3's genes and transcripts."""
    kind, attributes = pc.index_in(columns[2], _PARTS).fill_null(-1).to_numpy(), columns[8]
    rows = np.flatnonzero(kind >= 0)
    owner = _attribute(attributes, "transcript_id" if is_gtf else "Parent").take(rows)
    chrom, start, end, strand, phase = (columns[column].take(rows) for column in (0, 3, 4, 6, 7))
    # RefSeq's GTF gives all the mitochondrial genes one such name.
    starts_run = pc.starts_with(owner, "unknown_transcript").fill_null(True).to_numpy(False, writable=True)
    for cells in (owner, chrom):
        starts_run[1:] |= pc.not_equal(cells[1:], cells[:-1]).fill_null(True).to_numpy(False)
    starts_run[:1] = True
    parts = {"starts_run": starts_run, "is_coding": kind[rows] > 0}
    parts["start"] = cast_numbers(start, pa.int64(), path, "the start").to_numpy() - 1
    parts["end"] = cast_numbers(end, pa.int64(), path, "the end")
    parts["phase"] = pc.index_in(phase, pa.array(list("012"))).fill_null(0).cast(pa.int8())
    runs = pa.table({"chrom": chrom, "strand": strand, "transcript": owner}).filter(starts_run)
    if is_gtf:
        described = attributes.take(rows[starts_run])
        named = {"gene_id": _attribute(described, "gene_id"), "gene": _attribute(described, "gene_name", "gene")}
    else:
        described = attributes.filter((kind < 0) & ~pc.is_in(columns[2], _UNUSED).to_numpy(False))
        keys = {"id": ["ID"], "parent": ["Parent"], "name": ["gene_name", "Name", "gene"]}
        named = {name: _attribute(described, *spellings) for name, spellings in keys.items()}
    named["canonical"], named["decays"] = (pc.match_substring_regex(described, flag) for flag in (_CANONICAL, _DECAYS))
    if is_gtf:
        return pa.table(parts), pa.table(dict(zip(runs.column_names, runs.columns, strict=True)) | named), pa.table({})
    return pa.table(parts), runs, pa.table(named)


def _attribute(attributes: pa.Array, key: str, *others: str) -> pa.Array:
    if others and not pc.match_substring(attributes, key).true_count:
        return _attribute(attributes, *others)
    found = pc.struct_field(pc.extract_regex(attributes, rf'(?:^|;) ?{key}[= ]"?(?P<value>[^";]+)'), "value")
    return pc.coalesce(found, _attribute(attributes, *others)) if others and found.null_count else found


def _with_parents(table: pa.Table, named: pd.DataFrame) -> pd.DataFrame:
    """Give each run of a GFF3 its gene. A run with several parents gets a row for each."""
    runs = table.to_pandas()
    if pc.any(pc.match_substring(table["transcript"], ",")).as_py():
        runs = runs.assign(transcript=runs["transcript"].str.split(",")).explode("transcript")
    named = named.dropna(subset="id").drop_duplicates("id").set_index("id")
    own = named.reindex(runs["transcript"]).set_axis(runs.index)
    parent = _first_known(own["parent"], runs["transcript"])
    gene_id = _first_known(parent.map(named["parent"]), parent)  # A mature microRNA's parent is its precursor.
    flags = {name: own[name].eq(True) for name in ("canonical", "decays")}
    return runs.assign(gene_id=gene_id, gene=gene_id.map(named["name"]), **flags)


def _first_known(values: pd.Series, others: pd.Series) -> pd.Series:
    return pd.Series(np.where(values.notna(), values, others), values.index, dtype=object)


def _bare(names: pd.Series) -> list[str]:
    plain = pc.replace_substring_regex(pa.array(names, pa.string()), "^(gene|transcript|rna)[:-]", "")
    return [unquote(name) if "%" in name else name for name in plain.to_numpy(False)]
