"""From a matrix as a file lays it out to a layer: patients in rows, one sample each, and features named once."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from omics.clinical.findings import Findings
from omics.clinical.samples import Registry, choose_samples
from omics.core.cohort import Scale
from omics.core.columns import column_key
from omics.errors import InputError
from omics.io.genes import Genes, restore_symbols
from omics.io.matrices import SAMPLE_LABELS
from omics.preprocessing.depth import SEQUENCED_LAYERS, as_counts
from omics.preprocessing.scales import LARGEST_LOG, settle_scale

_COUNTER_TOTALS = re.compile(
    r"X?__\w+|unassigned[_ ]\w+|(N_)?(unmapped|multimapping|no_?feature|ambiguous|too_low_aQual|not_aligned)"
    r"|alignment_not_unique|total[_ .](counts?|reads)|lib(rary)?[_ .]size",
    re.IGNORECASE,
)
_STATISTICS = re.compile(
    r"detection|(?<![a-z])(p[._ -]?val|abs.call|p.?adj|fdr(?![a-z]))|nbeads|narrays|bead.stde|array.stdev"
    r"|^(mean|average|median|total|sum|sd|variance|base.?mean|log2?.?(fc|fold.?change))$",
    re.IGNORECASE,
)
_GAP_CODES = (-99, -999, -9999, -99999)
_MIN_FEATURES_OF_BLANK = 50
_SUMMED_SAMPLES, _MOST_TALLIES = 8, 16
_WORDS = re.compile(r"\D{5,}")
_RADIOMIC = re.compile(r"(?!diagnostics).*(^|[_. ])(firstorder|shape(2d)?|gl(c|rl|sz|d)m|ngtdm)[_. ]", re.IGNORECASE)


class LayerKind(NamedTuple):
    """A kind of layer.

    Attributes
    ----------
    words, features
        Patterns for a word in the name of its file, and for the names of its features.
    of_genes
        Whether its features are genes, which a cohort's ``genes`` name.
    zero_is_blank
        Whether a sample of only zeros is a failed one.
    """

    words: str
    features: str = "(?!)"
    of_genes: bool = False
    zero_is_blank: bool = True


LAYERS = {
    "mrna": LayerKind(r"m?rna(_?seq\w*|array)?|gex|(gene_?)?expr(s|ession)?|transcriptom\w*", r"ENSG\d{11}|.+\|", True),
    "mirna": LayerKind(r"mi(cro)?_?rna\w*|mir", r"(?i)hsa[-._](mir|let)|MI(MAT)?\d{7}"),
    "methylation": LayerKind(r"(dna_?)?meth(yl\w*)?|dnam", r"cg\d{8}|ch\.\w+\."),
    "cnv": LayerKind(r"s?cn[av]s?|copy.?numbers?|gistic\w*", of_genes=True, zero_is_blank=False),
    "protein": LayerKind(r"prot(eins?|eom\w*)?(?!.coding)|rppa\w*"),
}
"""The layers that are known by name. Where several kinds fit, the last counts: ``mirna_expression`` is miRNA."""


class Layer(NamedTuple):
    """A layer's tumours (by patient), its normal samples (by sample), its scale, and each patient's sample."""

    tumours: pd.DataFrame
    normals: pd.DataFrame
    scale: Scale
    samples: list[str]


def layer_named(name: str) -> str | None:
    """Name the kind of layer that the name of a file or a modality speaks of."""
    kinds = reversed(LAYERS.items())
    return next(
        (layer for layer, kind in kinds if re.search(rf"(?<![a-z])({kind.words})(?![a-z])", name.lower())), None
    )


def layer_of_features(names: pd.Index) -> str | None:
    """Name the layer that most of these features belong to, if their names tell."""
    tried = names[:: len(names) // 200 + 1].astype(str)
    return next(
        (layer for layer, kind in reversed(LAYERS.items()) if tried.str.match(kind.features).sum() > len(tried) / 2),
        None,
    )


def kind_of_layer(name: str, *axes: pd.Index) -> str | None:
    """Name a matrix's kind of layer, from its name and its labels. Words such as "expression" count last."""
    named = layer_named(name)
    return named if named not in (None, "mrna") else next(filter(None, map(layer_of_features, axes)), named)


def is_radiomic(name: object) -> bool:
    """Say whether a column has the name of one of PyRadiomics' features."""
    return bool(_RADIOMIC.match(str(name)))


def build_layer(
    name: str,
    matrix: pd.DataFrame,
    scale: Scale | None,
    source: str,
    genes: Genes,
    registry: Registry,
    findings: Findings,
) -> Layer:
    """Orient a matrix from `read_matrix`, pick each patient's sample and settle the scale."""
    if ignored := matrix.attrs.get("text_columns"):
        if registry.share_known(pd.Index(ignored)):
            raise InputError(f"{source} has text, not numbers, in a sample's column, among: {', '.join(ignored[:5])}.")
        findings.warn(f"{name}: columns of text are not used ({', '.join(ignored[:5])}).")
    if not _has_samples_in_rows(matrix, registry):
        matrix = matrix.T
    if name in LAYERS:
        matrix = _without_statistics(name, matrix, registry, findings)
    if (matrix.index == "").any():
        raise InputError(f"{source} has a row of values without an identifier. Name it or remove it.")
    values, features = matrix.to_numpy(), matrix.columns
    samples = registry.identify(list(matrix.index))
    if strays := registry.strays(samples) if name in LAYERS else []:
        findings.warn(
            f"{name}: {len(strays)} samples, such as {', '.join(strays[:5])}, are not named as the patients are, and "
            "are left out. To keep one, give it a row in the clinical table."
        )
        findings.exclude(strays, "is in no table, and is not named as the patients are", name)
    elif name in LAYERS and (odd := registry.oddly_named(samples)):
        findings.warn(f"{name}: check that these are patients, or `exclude` them: {', '.join(odd[:5])}.")
    high, low = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    code = np.fmin.reduce(low, initial=0)
    is_code = code in _GAP_CODES and not ((values > code) & (values < code / 2)).any()
    if is_code or np.isinf([high, low]).any():
        is_gap = np.isinf(values) | (is_code & (values == code))
        findings.warn(f"{name}: {is_gap.sum()} {f'{code:g} or ' * is_code}infinite values are read as missing.")
        values = np.where(is_gap, np.float32("nan"), values)
        high, low = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    has_values = ~np.isnan(high)
    # A failed library, or a gap filled with zeros.
    is_blank = (high == 0) & (low == 0) & (len(features) >= _MIN_FEATURES_OF_BLANK)
    is_blank &= name in LAYERS and LAYERS[name].zero_is_blank
    for fault, is_faulty in (("has no values", ~has_values), ("has only zeros", is_blank)):
        for position in np.flatnonzero(is_faulty):
            findings.exclude([samples[position].patient], f"sample {samples[position].name} {fault}", name)
    filled = np.flatnonzero(has_values & ~is_blank & ~matrix.index.str.strip().isin(strays))
    chosen = filled[list(choose_samples([samples[n] for n in filled], name, source, findings).values())]
    normal = list({samples[n].name: n for n in filled[::-1] if samples[n].kind == "normal"}.values())[::-1]
    features = _own_features(name, features, values, findings)
    of_probes = genes.of_probes(features, source) if name == "mrna" else None
    if of_probes is not None:
        features = of_probes
        findings.notes.append(
            f"{name}: by {genes.source}, {(features != '').sum():,} of {len(features):,} probes have one gene each. "
            "A gene's value is the mean of its probes."
        )
    elif name == "mrna" and genes.array:
        findings.warn(f"{name}: the features are probes. To have genes, add {genes.array}'s annotation as 'genes'.")
    if name in LAYERS and LAYERS[name].of_genes:
        features = genes.named(features, entrez=of_probes is not None or not genes.array)
    is_feature = features != ""

    def table(rows: np.ndarray | list[int], labels: list[str], label: str) -> pd.DataFrame:
        picked = values if np.array_equal(rows, range(len(values))) else _take(values, np.array(rows, int), 0)
        picked = picked if is_feature.all() else _take(picked, np.flatnonzero(is_feature), 1)
        index = pd.Index(labels, name=label, dtype=object)
        return pd.DataFrame(picked, index=index, columns=features[is_feature].rename(None), copy=False)

    tumours = table(chosen, [samples[n].patient for n in chosen], "patient")
    normals = table(normal, [samples[n].name for n in normal], "sample")
    scale = settle_scale(name, tumours if len(tumours) else normals, scale)
    scale = "linear" if of_probes is not None and scale == "counts" else scale
    if tumours.columns.has_duplicates:
        if of_probes is None:
            how = "summed" if scale == "counts" else "averaged"
            findings.warn(
                f"{name}: {tumours.columns.duplicated().sum()} features have a duplicate identifier and are {how}."
            )
        tumours, normals = _merge_repeats(tumours, scale), _merge_repeats(normals, scale)
    return Layer(tumours, normals, scale, [samples[n].name for n in chosen])


def _take(values: np.ndarray, positions: np.ndarray, axis: int) -> np.ndarray:
    """Take along an axis without changing the order in memory, which would take several times as long."""
    return values.take(positions, axis) if values.flags.c_contiguous else values.T.take(positions, 1 - axis).T


def _own_features(name: str, features: pd.Index, values: np.ndarray, findings: Findings) -> pd.Index:
    """Restore the symbols that became dates, and blank the names of what is no feature."""
    restored = restore_symbols(features.tolist())
    if restored:
        lost = [date for date, symbol in restored.items() if symbol is None]
        findings.warn(
            f"{name}: a spreadsheet turned gene symbols into dates. {len(restored) - len(lost)} are restored"
            + (f"; {', '.join(lost[:5])} could be several genes, and are left out." if lost else ".")
        )
    if unnamed := int((features == "").sum()):
        findings.notes.append(f"{name}: {unnamed} features without a name are left out.")
    if totals := _totals(name, values, features) if name in SEQUENCED_LAYERS or name not in LAYERS else []:
        findings.notes.append(f"{name}: totals are no features, and are left out ({', '.join(totals[:5])}).")
    changed = restored | dict.fromkeys(totals)
    return features.map(lambda feature: changed.get(feature, feature) or "") if changed else features


def _without_statistics(name: str, matrix: pd.DataFrame, registry: Registry, findings: Findings) -> pd.DataFrame:
    """Drop what stands among the samples and is none: told by its name, or as probabilities among intensities."""
    tried = matrix.to_numpy()[:, :: matrix.shape[1] // 1000 + 1]
    high, low = np.fmax.reduce(tried, axis=1), np.fmin.reduce(tried, axis=1)
    is_probability = (low >= 0) & (high > 0) & (high <= 1) & (tried.shape[1] >= 10)
    is_probability &= name in SEQUENCED_LAYERS and np.mean(high > 5) >= 0.2
    doubtful = np.flatnonzero(is_probability | [bool(_STATISTICS.search(label)) for label in matrix.index])
    if dropped := [n for n in doubtful if not registry.share_known(matrix.index[[n]])]:
        findings.warn(
            f"{name}: {len(dropped)} columns hold p-values or other statistics, not samples, and are not used."
        )
        matrix = matrix.iloc[np.setdiff1d(np.arange(len(matrix)), dropped)]
    return matrix.set_axis(matrix.index.str.replace(r"[._]AVG_Signal$", "", regex=True), copy=False)


def _totals(name: str, values: np.ndarray, features: pd.Index) -> list[str]:
    """Name the tallies among the features: as counting tools call them, or as they add up."""
    is_tally = np.array([bool(_COUNTER_TOTALS.fullmatch(feature)) for feature in features.tolist()], bool)
    first = values[: 2 * _SUMMED_SAMPLES]  # Those with the fewest gaps add up best.
    gaps = np.isnan(first).sum(axis=1)
    first = np.nan_to_num(first[gaps <= np.median(gaps)][:_SUMMED_SAMPLES]).astype(float)
    if name not in LAYERS or len(features) < 10 or not first.any():
        return [*features[is_tally].unique()]
    counts = as_counts(first, "log" if first.max() <= LARGEST_LOG and (first % 1).any() else "counts")
    rest = np.flatnonzero(~is_tally)
    largest = rest[np.argsort(-counts.sum(axis=0)[rest], kind="stable")]
    # Tallies stand at the top, at the bottom or above all features in size, and one of them is the sum of the rest.
    for order in (largest, rest, rest[::-1]):
        block = counts[:, order[: min(_MOST_TALLIES, len(rest) // 4)]]
        remaining = counts[:, rest].sum(axis=1, keepdims=True) - block.cumsum(axis=1)
        with_named = remaining + counts[:, is_tally].sum(axis=1, keepdims=True)
        for sums in (remaining, with_named):
            is_sum = np.isclose(block[:, :, None], sums[:, None], rtol=1e-3).all(axis=0) & sums.any(axis=0)
            if len(ends := np.flatnonzero(np.triu(is_sum).any(axis=0))):
                is_tally[order[: ends[0] + 1]] = True
    # Where features were filtered, their total exceeds their sum. A gene that does has a symbol, or stands among them.
    for edge in (0, -1):
        while (rest := np.flatnonzero(~is_tally)).size >= _MIN_FEATURES_OF_BLANK and _WORDS.fullmatch(
            features[rest[edge]]
        ):
            if not (2 * counts[:, rest[edge]] > counts[:, rest].sum(axis=1)).all():
                break
            is_tally[rest[edge]] = True
    return [*features[is_tally].unique()]


def _has_samples_in_rows(matrix: pd.DataFrame, registry: Registry) -> bool:
    # Numbered features can pass for numbered patients, so the number of known names counts as well as their share.
    rows, columns = (registry.share_known(names) ** 2 * len(names) for names in matrix.axes)
    if rows != columns:
        return rows > columns
    if layer_of_features(matrix.index) or layer_of_features(matrix.columns):
        return not layer_of_features(matrix.index)
    label = column_key(matrix.index.name or "")
    return label in SAMPLE_LABELS or (label in ("", "id", "column1") and matrix.shape[0] < matrix.shape[1])


def _merge_repeats(table: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    groups = table.T.groupby(level=0, sort=False)
    return (groups.sum(min_count=1) if scale == "counts" else groups.mean()).T.astype(np.float32)
