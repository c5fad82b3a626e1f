"""Gene identifiers across cohorts: Ensembl with or without version, Entrez, symbols, and ``SYMBOL|identifier``."""

import re

import numpy as np
import pandas as pd

ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{11})(\.\d+)?(_PAR_Y)?", re.IGNORECASE)
_DOTTED = re.compile(r"(?=[^A-Za-z]*[A-Za-z]|\?)(.+)[._](\d+)")
_RENAMED = re.compile(r"^(?:(SEPT)IN|(MARCH)F|MT(ARC))(?=\d+$)")  # HGNC renamed these in 2020, for that reason.


def gene_identifiers(features: pd.Index) -> pd.DataFrame:
    """Return the ``ensembl`` (without version), ``entrez`` and ``symbol`` in each feature's name; None if absent."""
    names = [str(feature) for feature in features]
    # R turns SYMBOL|1234 into SYMBOL.1234. A few such names are ordinary symbols, as AC000061.1 is.
    dotted = [None if ENSEMBL.match(name) or "|" in name else _DOTTED.fullmatch(name) for name in names]
    is_dotted = sum(map(bool, dotted)) > 0.8 * len(names)
    rows = []
    for name, match in zip(names, dotted, strict=True):
        row: dict[str, str] = {}
        for part in match.groups() if is_dotted and match else name.split("|"):
            if ensembl := ENSEMBL.fullmatch(part):
                row["ensembl"] = (ensembl[1] + (ensembl[3] or "")).upper()
            elif part not in ("", "?"):
                row["entrez" if part.isdigit() else "symbol"] = part
        symbol = None if name.endswith("_PAR_Y") else row.get("symbol")  # It belongs to the gene's copy on X.
        rows.append((row.get("ensembl"), row.get("entrez"), symbol))
    return pd.DataFrame(rows, index=features, columns=["ensembl", "entrez", "symbol"], dtype=object)


def match_features(wanted: pd.Index, available: pd.Index) -> np.ndarray:
    """Return the position in ``available`` of each wanted feature, and -1 where it is absent or ambiguous.

    Equal names match first, then Ensembl identifiers, Entrez identifiers and symbols (in any letter case).
    """
    if wanted.equals(available):
        return np.arange(len(wanted))
    as_text = (names if names.inferred_type == "string" else names.astype(str) for names in (wanted, available))
    positions = _positions(*as_text)
    absent = np.flatnonzero(positions < 0)
    if not len(absent) or all(str(name).startswith(("cg", "ch.", "rs")) for name in wanted[absent]):
        return positions
    ours, theirs = gene_identifiers(wanted), gene_identifiers(available)
    for kind in ours.columns:
        keys = [pd.Index(table[kind].map(_folded, na_action="ignore"), dtype=object) for table in (ours, theirs)]
        found = _positions(*keys)
        is_new = (positions < 0) & ~np.isin(found, positions)
        positions[is_new] = found[is_new]
    return positions


def _folded(identifier: str) -> str:
    return _RENAMED.sub(lambda match: match[1] or match[2] or "MARC", identifier.upper()).replace(".", "-")


def _positions(wanted: pd.Index, available: pd.Index) -> np.ndarray:
    if available.is_unique and not available.hasnans:  # An index keeps its hash table from call to call.
        return available.get_indexer(wanted)
    usable = np.flatnonzero(available.notna() & ~available.duplicated(keep=False))
    return np.append(usable, -1)[available[usable].get_indexer(wanted)]
