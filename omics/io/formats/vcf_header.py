"""What a VCF's header says: which samples are tumours, the genome build, and how annotations are laid out."""

import re
from dataclasses import dataclass
from pathlib import Path

from omics.core.builds import genome_build, name_by_lengths
from omics.errors import InputError
from omics.io.tables.fields import sample_of_file
from omics.io.tables.strict_tsv import read_lead

_NORMAL = re.compile(r"(^|[\W_])(normal|germline|blood|control)($|[\W_\d])|^TCGA-\w\w-\w{4}-1\d", re.IGNORECASE)
_UNNAMED = re.compile("tumou?r|sample1?", re.IGNORECASE)
# What the annotators call the fields that we use.
_ANNOTATION = {
    **{"SYMBOL": "symbol", "Gene_Name": "symbol", "gene": "symbol", "Gene": "gene_id", "Gene_ID": "gene_id"},
    **{"Consequence": "consequence", "Annotation": "consequence", "Allele": "allele"},
    **{"Feature": "transcript", "Feature_ID": "transcript", "transcript": "transcript"},
    **{"CDS_position": "CDS_position", "CDS.pos / CDS.length": "CDS_position", "amino_acid_change": "HGVSp"},
}


@dataclass(frozen=True)
class Header:
    """A VCF's header.

    Attributes
    ----------
    width
        The number of columns.
    tumours, normals
        The name of each tumour by its column, and the other samples' columns.
    layouts
        For the ``INFO`` key of each annotator, our names for its fields.
    """

    width: int
    tumours: dict[int, str]
    normals: list[int]
    build: str | None
    layouts: dict[str, list[str | None]]


def read_vcf_header(path: str | Path) -> Header:
    """Read a VCF's header. A tumour column called ``TUMOR`` takes the name that it is given there, or the file's."""
    comments = read_lead(path)[0]
    columns = next((line.split("\t") for line in comments if line.upper().startswith("#CHROM")), [])
    if len(columns) < 8:
        raise InputError(f"{path} is not a VCF: it has no tab-separated '#CHROM' line before its records.")
    samples = {column: name.strip() for column, name in enumerate(columns[9:], 9) if name.strip()}
    if len(set(samples.values())) < len(samples):
        raise InputError(f"{path} has two samples of the same name. Rename or remove one of them.")
    meta = "\n".join(line[:100_000].rstrip() for line in comments)
    tumours = _tumours(samples, meta)
    named = _find(r'^##(?:SAMPLE=<ID=TUMOU?R,.*?(?:NAME|SampleName)|TUMOR="Sample)=([^,>"\n]+)', meta)
    named = [name for name in named if not _UNNAMED.fullmatch(name)]
    names = {
        column: [*named, sample_of_file(path)][0] if _UNNAMED.fullmatch(name) else name
        for column, name in tumours.items()
    }
    layouts = {
        key: [_ANNOTATION.get(re.sub(r"\[[^][]*\]", "", name).strip(" '")) for name in layout.split("|")]
        for key, layout in _find(r'^##INFO=<ID=(CSQ|ANN|BCSQ),.*(?:Format|annotations): *([^"\n]*)', meta)
    }
    return Header(len(columns), names, [column for column in samples if column not in tumours], _build(meta), layouts)


def _find(pattern: str, meta: str) -> list:
    return re.findall(pattern, meta, re.MULTILINE)


def _tumours(samples: dict[int, str], meta: str) -> dict[int, str]:
    """Tell the tumours by the header, or else by their names."""
    declared = {*_find(r"^##tumou?r_sample=(.*)", meta), *_find(r"^##PEDIGREE=<.*?\bDerived=([^,>\n]+)", meta)}
    if declared & {*samples.values()}:
        return {column: name for column, name in samples.items() if name in declared}
    normals = {*_find(r"^##normal_sample=(.*)", meta), *_find(r"^##PEDIGREE=<.*?\bOriginal=([^,>\n]+)", meta)}
    if len(samples) == 2:  # Such as P1_N and P1_T.
        first, second = sorted(samples.values())
        differences = [(one + other).upper() for one, other in zip(first, second, strict=False) if one != other]
        normals |= {first} if differences == ["NT"] else set()
    return {column: name for column, name in samples.items() if name not in normals and not _NORMAL.search(name)}


def _build(meta: str) -> str | None:
    """Find the build by the chromosomes' lengths, or else by name. Checksums and folders can spell one by chance."""
    contigs = _find(r"^##contig=<ID=([^,>\n]+)(?=,).*,length=(\d{1,10})", meta)
    names = [name.rpartition("/")[2] for name in _find(r"(?:^##reference|[#,]assembly)=([^,>\n]*)", meta)]
    return name_by_lengths((name, int(length)) for name, length in contigs) or genome_build(" ".join(names))
