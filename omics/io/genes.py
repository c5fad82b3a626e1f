"""The gene symbols of probes, of Ensembl and Entrez identifiers, of former symbols, and of those that became dates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from omics.core.columns import column_key, find_column
from omics.errors import InputError
from omics.io.tables.reader import Table, open_table, read_table
from omics.io.tables.records import open_text
from omics.io.tables.soft import is_platform, read_soft
from omics.preprocessing.identifiers import ENSEMBL

_MODEL = re.compile(r"\.(gtf|gff3?)(\.gz)?$|ref(gene|flat|seq)\w*\.txt|genepred", re.IGNORECASE)
_NAMED_GENE = re.compile(r'gene_id[ =]"?([^";]+).*?[; ](?:gene_name|Name)[ =]"?([^";\n]+)')
SYMBOL_COLUMNS = (
    *("gene_symbol", "symbol", "hgnc_symbol", "Hugo_Symbol", "Approved symbol", "gene_assignment", "gene_name"),
    *("HUGO gene symbol", "NCBI gene symbol", "external_gene_name", "gene", "Reporter Database Entry[hugo]"),
)
_PROBE = ("probe", "probe_id", "Probe Set ID", "ID_REF", "id", "transcript_cluster_id", "Reporter Name", "feature")
_ENTREZ = ("entrez_gene_id", "entrez_id", "entrez", "entrez_gene", "NCBI Gene ID", "gene_id")
_ENSEMBL = ("gene_id", "ensembl_gene_id", "Gene stable ID", "ensembl", "dbXrefs", "id", "feature", "column_1")
_OFFICIAL = "Symbol_from_nomenclature_authority"
_FORMER = (("prev_symbol", "Previous symbols"), ("alias_symbol", "Alias symbols", "Synonyms"))
_USED = {*map(column_key, (*SYMBOL_COLUMNS, *_PROBE, *_ENTREZ, *_ENSEMBL, _OFFICIAL, *_FORMER[0], *_FORMER[1]))}
_SEVERAL = r"\s*(?:///|[;,|])\s*"
_WITHIN_A_GENE = re.compile(r"LOC\d+|MIR\d.*|SNOR[AD]\d.*")
# What spreadsheets make of SEPT2, MARCH5 and DEC1: 2-Sep, Sep-02, 02. Sep, X2.Sep (after R), 2019-09-02.
_AS_DATE = re.compile(
    r"(?:X?(?P<day>\d\d?)[-. ]+(?P<month>Mar|Sep|Dec)(?:-\d\d)?|(?P<month2>Mar|Sep|Dec)[-. ](?P<day2>\d\d?)"
    r"|20\d\d-(?P<month3>03|09|12)-(?P<day3>\d\d)(?: 00:00:00)?)(?P<rest>\|.*)?"
)
_FAMILIES = {"Mar": "MARCH", "03": "MARCH", "Sep": "SEPT", "09": "SEPT", "Dec": "DEC", "12": "DEC"}


def restore_symbols(names: Iterable[object]) -> dict[str, str | None]:
    """Map the names that a spreadsheet turned into dates to their symbols, or to None if several genes fit."""
    restored: dict[str, str | None] = {}
    for match in filter(None, map(_AS_DATE.fullmatch, map(str, names))):
        month = match["month"] or match["month2"] or match["month3"]
        number = int(match["day"] or match["day2"] or match["day3"])
        symbol = "SEP15" if (_FAMILIES[month], number) == ("SEPT", 15) else f"{_FAMILIES[month]}{number}"
        # MARC1 and MARC2 become the same dates. A first of the month may be any number, taken for the year.
        is_clear = symbol not in ("MARCH1", "MARCH2") and not (match["day3"] and number == 1)
        rest = match["rest"] or ""
        restored[match[0]] = symbol + rest if is_clear else f"?{rest}" if rest else None
    return restored


@dataclass
class Genes:
    """What a cohort's ``genes`` files say.

    Attributes
    ----------
    symbols, successors
        The symbols of Ensembl and Entrez identifiers, and the present symbols of former ones.
    probes
        Each probe's symbol or Entrez identifier; empty if it has none, or several.
    source, platform
        The file of the probes, and GEO's name for its platform if it gives one.
    array
        GEO's name for the array that measured the cohort's mRNA, if one did.
    model
        A file that says where the genes lie.
    """

    symbols: dict[str, str] = field(default_factory=dict)
    successors: dict[str, str] = field(default_factory=dict)
    probes: dict[str, str] = field(default_factory=dict)
    source: str = ""
    platform: str = ""
    array: str = ""
    model: Path | None = None

    def read(self, path: Path) -> None:
        """Add a gene model, a GEO platform, or a table of `add`."""
        if is_gene_model(path):
            with open_text(path) as lines:
                pairs = {match.groups() for line in lines if (match := _NAMED_GENE.search(line))}
            self.symbols |= {match[1].upper(): symbol for name, symbol in pairs if (match := ENSEMBL.fullmatch(name))}
            self.model = path
        elif is_platform(path):
            metadata, table = read_soft(path)
            named = [cells[0] for key, cells in metadata if key in ("PLATFORM", "Annotation_platform") and cells]
            self.add(table, [*named, *re.findall(r"^GPL\d+", path.name), ""][0])
        else:
            self.add(open_table(path))

    def add(self, opened: Table, platform: str = "") -> None:
        """Add a table that gives the symbols of probes, of identifiers, or of former symbols."""
        first = opened.names[0] or "column_1"
        table = read_table(opened, text=True, columns=lambda name: name == first or column_key(name) in _USED)
        table = table.mask(table.isin(["-", "---"]))

        def column(*names: str) -> pd.Series:
            return table[found].astype(object) if (found := find_column(table, *names)) else pd.Series(dtype=object)

        def ensembl(name: str) -> pd.Series:
            return column(name).str.extract(r"(?i)(ENS[A-Z]*G\d{11})")[0].dropna().str.upper()

        given = column(*SYMBOL_COLUMNS)
        genes = column(_OFFICIAL).combine_first(given).map(_one_gene, na_action="ignore")
        entrez = column(*_ENTREZ)[lambda cells: cells.astype(str).str.isdecimal()]
        identifiers = next(filter(len, map(ensembl, _ENSEMBL)), entrez[:0])
        probes = column(*_PROBE)
        if (
            probes.empty
            and column_key(first) not in _USED - {"column1"}
            and not find_column(table, *_FORMER[0], *_FORMER[1])
        ):
            probes = column(first)
        is_by_probe = len(probes) and not ENSEMBL.match(str(probes.iloc[0]))
        if is_by_probe and (genes.any() or len(entrez)):
            genes = (genes if genes.any() else entrez).reindex(probes.index).fillna("")
            if (genes == probes).mean() < 0.5:  # A table may list a probe once for each of its genes.
                self.probes = dict(zip(probes, genes.mask(_disagree(probes, genes), ""), strict=True))
                self.source, self.platform = opened.path.name, platform
        elif genes.any() and (len(identifiers) or len(entrez) or find_column(table, *_FORMER[0], *_FORMER[1])):
            for names in (identifiers, entrez):
                self.symbols |= _pairs(names, genes)
            for former in (column(*_FORMER[1]), column(*_FORMER[0]), given):  # The last counts most.
                names = former.dropna().str.split(_SEVERAL).explode()
                self.successors |= _pairs(names[~names.isin(genes)], genes)
        else:
            raise InputError(
                f"{opened.path} pairs no probe or gene identifier with a symbol. It needs columns such as 'probe' or "
                f"'gene_id', and 'symbol'. It has: {', '.join(opened.names[:30])}"
            )
        if {*map(column_key, opened.names)} & {"chromstart", "start"} and genes.any() and not self.probes:
            self.model = opened.path

    def of_probes(self, features: pd.Index, source: str) -> pd.Index | None:
        """Return each probe's gene, or nothing where it has none. Return None if the features are not probes."""
        if not self.probes:
            return None
        known = features.isin(self.probes)
        if features.isin({*self.probes.values()}).mean() > max(known.mean(), 0.3) or ENSEMBL.search(features[0]):
            return None
        # Platforms of one family share their named probes. Those that only number them share nothing but the numbers.
        is_other = self.platform and self.array and self.platform != self.array
        if known.sum() < 0.5 * min(len(features), len(self.probes)) or (
            is_other and (known.mean() < 0.9 or features.str.isdecimal().mean() > 0.5)
        ):
            raise InputError(
                f"{self.source} annotates another platform{f' ({self.platform})' * bool(self.platform)} than that of "
                f"{source}{f' ({self.array})' * bool(self.array)}: it lists {known.sum():,} of the {len(features):,} "
                f"probes, such as '{features[known.argmin()]}'. Give the right platform's annotation as 'genes'."
            )
        return pd.Index([self.probes.get(feature, "") for feature in features], dtype=object)

    def named(self, features: pd.Index, *, entrez: bool = True) -> pd.Index:
        """Make bare identifiers ``SYMBOL|identifier``, and a former symbol the present one unless that is there too."""
        if not (self.symbols or self.successors):
            return features
        distinct = pd.Series(features.unique())
        renamed = distinct.map(self.successors).set_axis(distinct).dropna()
        successors = renamed[~renamed.isin(distinct) & ~renamed.duplicated(keep=False)].to_dict()

        def name(feature: str) -> str:
            key = match[1].upper() if (match := ENSEMBL.fullmatch(feature)) else feature if entrez else None
            return f"{self.symbols[key]}|{feature}" if key in self.symbols else successors.get(feature, feature)

        return features.map(name)


def is_gene_model(path: Path) -> bool:
    """Say whether a file is named like a GTF, a GFF3 or one of UCSC's gene tables."""
    return bool(_MODEL.search(path.name))


def read_gene_names(path: str | Path) -> dict[str, str]:
    r"""Map Ensembl identifiers to symbols.

    Parameters
    ----------
    path
        A GTF, or a table that has both, such as any GDC STAR file.

    Returns
    -------
    dict

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "genes.csv")).write_text("gene_id,gene_name\nENSG00000133703.13,KRAS\n")
    >>> read_gene_names(path)
    {'ENSG00000133703': 'KRAS'}
    """
    (genes := Genes()).read(Path(path))
    if not genes.symbols:
        raise InputError(f"{path} pairs no Ensembl gene identifier with a symbol. Give a GTF or a GDC STAR file.")
    return genes.symbols


def _one_gene(cell: str) -> str:
    """Return the one gene of a cell such as "DDR1 /// MIR4640" or "NM_1 // DDR1 // a kinase", or else nothing."""
    if " // " in cell:
        symbols = {part.split(" // ")[1].strip() for part in cell.split("///") if " // " in part} - {"---"}
    else:
        symbols = {*re.split(_SEVERAL, cell)} - {""}
    if len(symbols) > 1:
        symbols = {symbol for symbol in symbols if not _WITHIN_A_GENE.fullmatch(symbol)}
    return symbols.pop() if len(symbols) == 1 else ""


def _disagree(names: pd.Series, genes: pd.Series) -> pd.Series:
    return genes.groupby(names.to_numpy()).transform("nunique") > 1


def _pairs(names: pd.Series, genes: pd.Series) -> dict[str, str]:
    """Map each name to the gene in its row, unless it stands in the rows of several."""
    found = genes.reindex(names.index).fillna("")
    return {} if names.empty else found.set_axis(names)[((found != "") & ~_disagree(names, found)).to_numpy()].to_dict()
