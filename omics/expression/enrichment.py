"""Over-representation of gene sets, such as GO terms or Reactome pathways, in a list of genes."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, hypergeom

from omics.core.columns import find_column
from omics.errors import InputError
from omics.io.tables.reader import read_table
from omics.io.tables.records import open_text
from omics.preprocessing.identifiers import match_features

GeneSets = Mapping[str, Collection[str]]

MIN_SET_SIZE = 10
MAX_SET_SIZE = 500
MAX_GMT_CHARACTERS = 10**8


def read_gmt(path: str | Path) -> dict[str, list[str]]:
    r"""Read gene sets.

    Parameters
    ----------
    path
        A GMT file, plain or gzipped: on each line a name, a description and then the genes.

    Returns
    -------
    dict
        Each set's genes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import mkdtemp
    >>> _ = (path := Path(mkdtemp(), "sets.gmt")).write_text("RAS\tfamily\tKRAS\tNRAS\n")
    >>> read_gmt(path)
    {'RAS': ['KRAS', 'NRAS']}
    """
    with open_text(path) as stream:
        text = stream.read(MAX_GMT_CHARACTERS + 1)
    if len(text) > MAX_GMT_CHARACTERS:
        raise InputError(f"{path} holds more than {MAX_GMT_CHARACTERS // 10**6} MB of gene sets. Keep those you need.")
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if lines and not any("\t" in line for line in lines):
        raise InputError(f"{path} has no tabs. Save it as tab-separated text: a name, a description, then the genes.")
    sets: dict[str, list[str]] = {}
    for line in lines:
        name, description, *cells = [_unquoted(cell.strip()) for cell in line.split("\t")] + ["", ""]
        # Enrichr's libraries put a comma and a weight after each gene.
        genes = list(dict.fromkeys(filter(None, (cell.partition(",")[0] for cell in cells))))
        key = name if sets.get(name, genes) == genes else f"{name} ({description})"
        if genes and sets.setdefault(key, genes) != genes:
            raise InputError(f"{path} has different gene sets named '{name}'. Give each a name of its own.")
    if not sets:
        raise InputError(
            f"{path} holds no gene sets. Each line needs a name, a description and then the genes; or give a table "
            "with the columns 'set' and 'gene'."
        )
    return sets


def read_gene_sets(path: str | Path) -> dict[str, list[str]]:
    """Read gene sets from a GMT file, or from a table with a row for each gene of each set.

    Parameters
    ----------
    path
        A table needs a header with the columns ``set`` and ``gene``, or those of msigdbr or clusterProfiler.

    Returns
    -------
    dict
        The genes of each set.

    Examples
    --------
    >>> read_gene_sets("signatures.tsv")["Basal"]  # doctest: +SKIP
    ['KRT5', 'KRT6A', 'KRT14']
    """
    if ".gmt" not in Path(path).name.lower():
        table = pd.DataFrame()
        with suppress(InputError):  # The lines of a GMT file have different lengths.
            table = read_table(path, text=True)
        name = find_column(table, "set", "gene_set", "signature", "gs_name", "term", "pathway", "name")
        gene = find_column(table, "gene", "gene_symbol", "symbol", "genes")
        if name is not None and gene is not None and table[gene].count():
            return table.dropna(subset=gene).groupby(name, sort=False)[gene].unique().map(list).to_dict()
    return read_gmt(path)


def _unquoted(cell: str) -> str:
    """Spreadsheets and R put quotes around some cells. GMT has no quoting, so a lone quote is part of the text."""
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def measured_members(gene_sets: GeneSets, background: pd.Index) -> pd.DataFrame:
    """Return ``gene_set``, ``gene`` and its ``position`` in the background, for each member that was measured."""
    members = pd.DataFrame(
        [(name, gene) for name in gene_sets for gene in gene_sets[name]], columns=["gene_set", "gene"]
    )
    codes, genes = pd.factorize(members["gene"])
    members["position"] = match_features(genes, background)[codes]
    if not (members["position"] >= 0).any():
        raise InputError(
            f"None of the gene sets' genes ({', '.join(genes[:3])}, …) is among those measured "
            f"({', '.join(map(str, background[:3]))}, …). Give gene sets with the same kind of identifier."
        )
    return members[members["position"] >= 0].drop_duplicates(["gene_set", "position"])


def over_representation(
    genes: Collection[str],
    background: Collection[str],
    gene_sets: GeneSets,
    *,
    sizes: tuple[int, int] = (MIN_SET_SIZE, MAX_SET_SIZE),
) -> pd.DataFrame:
    """Test each set for more of ``genes`` than chance gives, by the hypergeometric (one-sided Fisher) test.

    Parameters
    ----------
    genes
        The genes of interest, named as in the background.
    background
        Every gene that could have been chosen: those measured, not the whole genome.
    gene_sets
        Each set's genes, as from `read_gmt`.
    sizes
        The fewest and the most background genes that a set may have to be tested.

    Returns
    -------
    pandas.DataFrame
        Best first: ``gene_set``, ``set_size``, ``overlap``, ``expected``, ``fold_enrichment``, ``p_value``,
        ``adjusted_p`` (over all sets tested, including those with no overlap) and the overlapping ``genes``.

    Examples
    --------
    >>> genes = [f"GENE{n}" for n in range(100)]
    >>> over_representation(genes[:10], genes, {"first": genes[:20]})["fold_enrichment"].tolist()
    [5.0]
    """
    measured = pd.Index(list(background)).unique()
    return enriched_sets(measured_members(gene_sets, measured), measured.isin(list(genes)), sizes)


def enriched_sets(members: pd.DataFrame, chosen: np.ndarray, sizes: tuple[int, int]) -> pd.DataFrame:
    """Return the table of `over_representation`, from `measured_members` and a mark on each background gene."""
    set_size = members.groupby("gene_set").size()
    table = set_size[set_size.between(*sizes)].to_frame("set_size")
    hits = members[chosen[members["position"]]].groupby("gene_set")["gene"]
    table["overlap"] = hits.size().reindex(table.index, fill_value=0)
    table["expected"] = table["set_size"] * chosen.mean()
    table["fold_enrichment"] = table["overlap"] / table["expected"]
    p_values = hypergeom.sf(table["overlap"] - 1, len(chosen), table["set_size"], chosen.sum())
    table["p_value"] = np.where(table["overlap"] > 0, p_values, 1.0)
    table["adjusted_p"] = false_discovery_control(table["p_value"])
    table["genes"] = hits.agg(",".join).reindex(table.index, fill_value="")
    return table.sort_values("p_value", kind="stable").reset_index()
