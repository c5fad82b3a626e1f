"""The profile that copy number is estimated from, and the files that hold one: Sequenza's and FACETS'.

A profile has a row for each heterozygous site of the normal, and one for each bin of 1 kb: ``chrom``, ``pos``,
``normal_depth``, ``ratio`` (tumour to normal) and ``gc`` (percent). A site also has its two ``alleles``, and the
tumour's ``reads`` of them and ``minor_reads`` of the rarer one. A bin's alleles are ``N``, and its reads 0.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from omics.core.cells import as_text, typed_columns
from omics.core.columns import require_column
from omics.core.outputs import atomic_file
from omics.errors import InputError
from omics.io.tables.fields import CHROMOSOME, Fields, named, recode
from omics.io.tables.layout import open_text_table
from omics.io.tables.reader import read_header

BIN = 1000
MIN_NORMAL_DEPTH = 8
# Sums over a bin's covered positions: their number and coordinates, each sample's depth, and those that are G or C.
BIN_SUMS = ("positions", "coordinates", "normal", "tumor", "gc")
_TYPES = {"pos": "i4", "normal_depth": "f4", "ratio": "f4", "gc": "f4", "reads": "i4", "minor_reads": "i4"}
_MIN_POSITIONS = 25
_MIN_HET_DEPTH = 10
_ROWS_A_BLOCK = 200_000
_NUMBERS: tuple[str, ...] = ("position", "depth.normal", "depth.ratio", "Af", "Bf", "GC.percent", "good.reads")
_PILEUP_NUMBERS: tuple[str, ...] = ("position", "File1R", "File1A", "File2R", "File2A")
_ALLELE_PAIRS = {(a, b): a + b for a in "ACGT" for b in "ACGT"}


def make_profile(sites: pd.DataFrame, bins: pd.DataFrame) -> pd.DataFrame:
    """Make the profile of one sequence from the counts at its variant sites and the `BIN_SUMS` of its bins."""
    bins = _bin_rows(bins[bins["positions"] >= _MIN_POSITIONS])
    ref, alt = (sites[f"{name}_forward"].to_numpy() + sites[f"{name}_reverse"].to_numpy() for name in ("ref", "alt"))
    normal_alt = sites["normal_alt_counts"].to_numpy()
    normal = normal_alt + sites["normal_ref_counts"].to_numpy()
    alleles = np.array([_ALLELE_PAIRS.get(pair, "") for pair in zip(sites["ref"], sites["alt"], strict=True)], object)
    het = (alleles != "") & _is_heterozygous(normal_alt, normal) & (ref + alt > 0)
    if not len(bins):
        return bins
    position = sites["pos"].to_numpy()[het]
    hets = {
        "chrom": bins["chrom"].iloc[0],
        "pos": position,
        "normal_depth": normal[het],
        "ratio": (ref + alt)[het] / normal[het],
        "gc": bins["gc"].to_numpy()[_nearest(bins["pos"].to_numpy(), position)],
        "reads": (ref + alt)[het],
        "minor_reads": np.minimum(ref, alt)[het],
        "alleles": alleles[het],
    }
    return pd.concat([bins, pd.DataFrame(hets).astype(_TYPES)], ignore_index=True) if het.any() else bins


def sum_bins(
    chrom: object, position: np.ndarray, normal: np.ndarray, tumor: np.ndarray, gc: np.ndarray, weight: object = 1
) -> pd.DataFrame:
    """Return the `BIN_SUMS` of rows that each stand for ``weight`` positions. ``gc`` is a fraction."""
    values = [np.ones(len(position)), position, normal, tumor, gc]
    rows = pd.DataFrame({name: np.asarray(value) * weight for name, value in zip(BIN_SUMS, values, strict=True)})
    return _add_up(rows.assign(chrom=chrom, bin=(np.asarray(position) - 1) // BIN))


def write_seqz(profile: pd.DataFrame, path: str | Path) -> None:
    """Write a profile as a gzipped ``seqz`` file, which Sequenza reads too."""
    with atomic_file(path) as partial, partial.open("wb") as raw, gzip.GzipFile("", "wb", 2, raw, mtime=0) as file:
        for first in range(0, max(len(profile), 1), _ROWS_A_BLOCK):
            rows = profile.iloc[first : first + _ROWS_A_BLOCK].reindex(columns=["chrom", *_TYPES, "alleles"])
            table = pa.Table.from_pandas(_seqz_rows(rows), preserve_index=False)
            if not first:
                file.write("\t".join(table.column_names).encode() + b"\n")
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))


def read_profile(path: str | Path) -> pd.DataFrame:
    r"""Read a ``seqz`` file, binned or not, or a pileup for FACETS. Only the profile is held in memory.

    Parameters
    ----------
    path
        A file of `call`, ``sequenza-utils`` or ``snp-pileup``. A pileup's first sample is the normal, and its second
        the tumour.

    Returns
    -------
    pandas.DataFrame
        The profile, for `survey_genome`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> counts = "Chromosome,Position,Ref,Alt,File1R,File1A,File1E,File1D,File2R,File2A,File2E,File2D\n"
    >>> _ = (path := Path(mkdtemp(), "pileup.csv")).write_text(counts + "1,1000,A,G,30,30,0,0,50,20,0,0\n")
    >>> len(read_profile(path))
    1
    """
    if Path(path).suffix in (".bam", ".cram"):
        raise InputError(f"{path} is not a seqz file. Give reads as `normal`, `tumor` and `reference`.")
    hets, sums = [], []
    if is_facets_pileup(path):
        numbers, words, convert = _PILEUP_NUMBERS, ("Ref", "Alt"), _pileup_rows
    else:
        numbers, words, convert = _NUMBERS, ("zygosity.normal", "AB.normal"), _seqz_profile_rows
    opened = open_text_table(Path(path))
    for names in (CHROMOSOME, *([name] for name in (words[0], *numbers))):
        require_column(pd.DataFrame(columns=opened.names), *names, source=path)
    is_number, is_text = named(*numbers), named(*CHROMOSOME, *words)
    first_row = 0
    for block in opened.blocks(pad=False):
        cells = {
            name: opened.column(block, i) for i, name in enumerate(opened.names) if is_number(name) or is_text(name)
        }
        columns = typed_columns({name: column for name, column in cells.items() if is_number(name)}, path)
        columns |= {name: as_text(column) for name, column in cells.items() if is_text(name)}
        table = pd.DataFrame(columns)
        rows = convert(Fields(table, f"{path} (after row {first_row})" if first_row else path))
        first_row += len(table)
        rest = rows[rows["reads"] == 0]
        hets.append(rows[rows["reads"] > 0].astype(_TYPES))
        tumor = rest["ratio"] * rest["normal_depth"]
        sums.append(sum_bins(rest["chrom"].to_numpy(), rest["pos"], rest["normal_depth"], tumor, rest["gc"] / 100))
    if not hets:
        raise InputError(f"{path} has a header but no rows: the normal covers no position deeply enough.")
    tables = [*hets, _bin_rows(_add_up(pd.concat(sums)))]
    profile = pd.concat([table for table in tables if len(table)] or hets, ignore_index=True)
    rank = pd.factorize(profile["chrom"])[0]
    return profile.iloc[np.lexsort((profile["reads"], profile["pos"], rank))].reset_index(drop=True)


def is_facets_pileup(path: str | Path) -> bool:
    """Tell a table of ``snp-pileup`` by its header."""
    return any(map(named("File1R"), read_header(path)))


def _is_heterozygous(alt: np.ndarray, depth: np.ndarray) -> np.ndarray:
    return (depth >= _MIN_HET_DEPTH) & (abs(2 * alt - depth) <= depth / 2)


def _positions(fields: Fields) -> pd.DataFrame:
    position = fields.number("position", required=True, count=True)
    fields.refuse(position >= 2**31, ["position"], "No chromosome is that long")
    return pd.DataFrame({"chrom": fields.text(*CHROMOSOME, required=True), "pos": position})


def _pileup_rows(fields: Fields) -> pd.DataFrame:
    """Convert a pileup's rows. It has no GC content, so all get the same."""
    normal_ref, normal_alt, ref, alt = (fields.number(name, required=True, count=True) for name in _PILEUP_NUMBERS[1:])
    depth = normal_ref + normal_alt
    het = _is_heterozygous(normal_alt, depth)
    rows = _positions(fields).assign(
        normal_depth=depth,
        ratio=(ref + alt) / depth,
        gc=50.0,
        reads=(ref + alt) * het,
        minor_reads=np.minimum(ref, alt) * het,
        alleles=(fields.text("Ref")[het] + fields.text("Alt")[het]).reindex(depth.index).fillna("N"),
    )
    return rows[depth >= MIN_NORMAL_DEPTH]


def _seqz_profile_rows(fields: Fields) -> pd.DataFrame:
    zygosity = recode(fields.text("zygosity.normal", required=True), str.lower)
    fields.refuse(~zygosity.isin(["het", "hom"]), ["zygosity.normal"], "It must be het or hom")
    depth, ratio, major, minor, gc, reads = (fields.number(name) for name in _NUMBERS[1:])
    for name, values, most in zip(
        _NUMBERS[1:], (depth, ratio, major, minor, gc, reads), (1e9, 1e9, 1, 1, 100, 1e9), strict=True
    ):
        fields.refuse((values < 0) | (values > most), [name], f"It must lie between 0 and {most:,.0f}")
    reads = ((major + minor) * reads).round().where(zygosity == "het").fillna(0)
    rows = {
        "normal_depth": depth,
        "ratio": ratio,
        "gc": gc,
        "reads": reads,
        "minor_reads": (np.minimum(major, minor) / (major + minor) * reads).round().fillna(0),
        "alleles": fields.text("AB.normal").fillna("N"),
    }
    return _positions(fields).assign(**rows)[(depth > 0) & ratio.notna() & gc.notna()]


def _seqz_rows(rows: pd.DataFrame) -> pd.DataFrame:
    het, depth, ratio = rows["reads"] > 0, rows["normal_depth"].astype(float), rows["ratio"].astype(float)
    minor = (rows["minor_reads"] / rows["reads"].clip(lower=1)).round(4)
    tumor = (depth * ratio).round().astype(int)
    columns = {
        "chromosome": rows["chrom"],
        "position": rows["pos"],
        "base.ref": recode(rows["alleles"], lambda pair: pair[0]),
        "depth.normal": depth.round().astype(int),
        "depth.tumor": tumor,
        "depth.ratio": ratio.round(4),
        "Af": (1 - minor).round(4),
        "Bf": minor,
        "zygosity.normal": np.where(het, "het", "hom"),
        "GC.percent": rows["gc"].round().astype(int),
        "good.reads": rows["reads"].where(het, tumor),
        "AB.normal": rows["alleles"],
        "AB.tumor": ".",
        "tumor.strand": "0",
    }
    return pd.DataFrame(columns)


def _add_up(sums: pd.DataFrame) -> pd.DataFrame:
    return sums.groupby(["chrom", "bin"], sort=False, as_index=False).sum()


def _bin_rows(bins: pd.DataFrame) -> pd.DataFrame:
    positions, coordinates, normal, tumor, gc = (bins[name].to_numpy(float) for name in BIN_SUMS)
    none = np.zeros(len(bins))
    values = (coordinates // positions, normal / positions, tumor / normal, 100 * gc / positions, none, none)
    columns = {name: value.astype(kind) for (name, kind), value in zip(_TYPES.items(), values, strict=True)}
    return pd.DataFrame({"chrom": bins["chrom"].to_numpy(), **columns, "alleles": "N"})


def _nearest(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered[:-1] + np.diff(ordered) // 2, wanted)
