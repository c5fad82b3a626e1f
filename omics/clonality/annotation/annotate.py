"""The gene, region and coding consequence of variants: the result of every engine, and the built-in engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from omics.clonality.annotation.coding_effects import Reference
from omics.clonality.annotation.overlaps import REGIONS, Hits, TranscriptIndex
from omics.clonality.variants import NO_VARIANT, check_build, minimal_edits
from omics.core.parallel import in_threads
from omics.errors import InputError
from omics.io.formats.consequences import NON_SILENT, PROMOTER, SEVERITY, UNTRANSLATED, consequence_term
from omics.io.formats.gene_models import APART, GeneModel, read_gene_model as read_gene_model

ANNOTATION_COLUMNS = [
    *("gene", "region", "consequence", "protein_change", "gene_id", "transcript"),
    *("coding_position", "coding_length", "genes", "problem", "other_genes"),
]
_PRECEDENCE = np.array(list(REGIONS.values()))
_SEVERITY = np.array([SEVERITY.get(consequence_term(region), -1) for region in REGIONS])
_EXONIC, _SPLICING = 0, 1
_BEFORE_THE_START = [[*REGIONS].index(region) for region in ("UTR5", "upstream")]
_PROTEIN_EFFECTS = ["synonymous_variant", "missense_variant", "stop_gained", "stop_lost", "start_lost"]
_OTHER_ALLELE, _OTHER_CHROMOSOME = "reference allele differs from the FASTA", "chromosome not in the gene model"
_PROMOTER_BASES = 400  # Before TERT's start codon. Its two hotspots lie 124 and 146 bases before it.
_BLOCK = 100_000  # Variants and their hits at a time, which bounds the memory.


@dataclass(frozen=True)
class Annotation:
    """The result of an annotation engine.

    Attributes
    ----------
    table
        The input's rows in their order, with ``gene`` (missing between genes), ``region`` (in ANNOVAR's words),
        ``consequence`` (a Sequence Ontology term), ``protein_change``, ``gene_id``, ``transcript``,
        ``coding_position``, ``coding_length``, ``genes`` (all that are hit equally), ``problem`` (why the row could
        not be annotated in full) and ``other_genes`` (those besides ``gene`` whose protein it alters too). Text may
        be categorical.
    engine
        The engine's name, with the version of an outside tool.
    """

    table: pd.DataFrame
    engine: str = "builtin"

    @cached_property
    def variants(self) -> pd.DataFrame:
        """The table, with plain text."""
        return self.table.astype(dict.fromkeys(self.table.select_dtypes("category"), object))

    @classmethod
    def joined(cls, variants: pd.DataFrame, found: pd.DataFrame, engine: str = "builtin") -> "Annotation":
        """Put what an engine found beside the variants that share its index."""
        columns = {name: column for name, column in variants.items() if name not in ANNOTATION_COLUMNS}
        for name in ANNOTATION_COLUMNS:
            column = found[name] if name in found else pd.Series(np.nan, variants.index)
            columns[name] = column.astype("Int64", copy=False) if name.startswith("coding_") else column
        return cls(pd.DataFrame(columns, copy=False), engine)


def annotate_variants(variants: pd.DataFrame, model: GeneModel, reference: str | Path | None = None) -> Annotation:
    """Annotate each variant by its most severe effect on any transcript, with ANNOVAR's precedence of regions.

    Parameters
    ----------
    variants
        ``chrom``, ``pos`` (from 1), ``ref`` and ``alt``, as `omics.clonality.variants.read_variants` gives them.
    model
        From `read_gene_model`.
    reference
        The genome's FASTA. Without it, a substitution in a coding sequence is only a ``coding_sequence_variant``,
        unless a column ``consequence`` says what it does to the protein.

    Returns
    -------
    Annotation
        Its ``variants`` are the input's rows, annotated.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from omics.clonality import simulate_genome
    >>> genome = simulate_genome(mkdtemp(), chromosomes=1, targets=2, spacing=2000)
    >>> calls = pd.DataFrame({"chrom": ["chr1"], "pos": [602], "ref": ["T"], "alt": ["C"]})
    >>> found = annotate_variants(calls, read_gene_model(genome.gene_model), genome.reference).variants
    >>> found[["gene", "consequence", "protein_change"]].values.tolist()
    [['GENE1', 'start_lost', 'p.M1T']]
    """
    variants = variants.set_axis(range(len(variants)), copy=False)
    if variants["pos"].isna().all():
        return Annotation.joined(variants, pd.DataFrame({"problem": NO_VARIANT}, index=variants.index))
    index = TranscriptIndex(model)
    edits = minimal_edits(variants, index.chromosomes)
    chrom = index.chromosomes.get_indexer(edits["chrom"].cat.categories)
    chrom = np.append(chrom, -1)[edits["chrom"].cat.codes]
    if (chrom < 0).all():
        raise InputError(
            f"No variant lies on a chromosome of the gene model: the first is on '{variants['chrom'].iloc[0]}', and "
            f"the model starts with '{index.chromosomes[0]}'. Give the model of the same genome."
        )
    check_build(variants, model.build)
    order = np.argsort(chrom * APART + edits["start"].to_numpy(), kind="stable")
    edits["place"], edits["agrees"] = chrom, reference is not None
    usable = edits.take(order[edits["problem"].isna().to_numpy()[order]])
    problem = edits["problem"].array.add_categories([_OTHER_ALLELE, _OTHER_CHROMOSOME])
    genome = None if reference is None else Reference(reference, index)
    if genome is not None:
        differing = genome.disagreements(usable)
        problem[differing], usable.loc[differing, "agrees"] = _OTHER_ALLELE, False
        genome.check_genes(model.build)
    problem[usable.index[usable["place"] < 0]] = _OTHER_CHROMOSOME
    found = _found(usable, index, genome, len(variants))
    found["problem"] = problem
    if genome is None and "consequence" in variants:
        stated = _stated_effects(variants[found["consequence"] == UNTRANSLATED])
        found.loc[stated.index, "consequence"] = stated
    return Annotation.joined(variants, found)


def _stated_effects(variants: pd.DataFrame) -> pd.Series:
    """Return the most severe effect on a protein that any row of each variant states, where one does."""
    severity = variants["consequence"].map({term: SEVERITY[term] for term in _PROTEIN_EFFECTS})
    worst = severity.groupby([variants[name] for name in ("chrom", "pos", "ref", "alt")]).transform("min").dropna()
    return worst.map({SEVERITY[term]: term for term in _PROTEIN_EFFECTS}).astype(object)


def _found(edits: pd.DataFrame, index: TranscriptIndex, genome: Reference | None, count: int) -> pd.DataFrame:
    """Annotate sorted edits, whose labels are their rows among ``count`` variants."""
    owner, region, severity, offset = np.full((4, count), -1, np.int32)
    region[edits.index], severity[edits.index] = len(REGIONS), SEVERITY["intergenic_variant"]
    change, genes, others = np.empty((3, count), dtype=object)
    change.fill(np.nan)
    preference = np.argsort(np.lexsort((-index.coding_length, ~index.transcripts["canonical"].to_numpy())))
    edits = edits.iloc[edits["place"].searchsorted(0) :]
    work = np.cumsum(index.count(*(edits[name].to_numpy() for name in ("place", "start", "end"))) + 1)
    starts = np.flatnonzero(np.diff(work // _BLOCK, prepend=-1))

    def annotate(block: pd.DataFrame) -> None:
        hits = _hits(block, index, genome)
        # What a broken or guessed codon suggests yields to what a whole one shows, even if that is silent.
        rank = np.where(hits["guessed"], 2 * SEVERITY["synonymous_variant"] + 1, 2 * hits["severity"])
        order = np.argsort((hits["variant"] * 2 * len(SEVERITY) + rank) * len(preference) + preference[hits["owner"]])
        variant = block.index.to_numpy()[hits["variant"][order]]
        first = np.flatnonzero(np.diff(variant, prepend=-1))
        for column, name in ((owner, "owner"), (region, "region"), (severity, "severity"), (offset, "coding_offset")):
            column[variant[first]] = hits[name][order[first]]
        change[variant[first]] = hits["protein_change"][order[first]]
        gene, alters = index.gene[hits["owner"][order]], rank[order] < 2 * len(NON_SILENT)
        for column, wanted in ((genes, True), (others, alters)):
            runs, names = _further_genes(first, gene, wanted, index.genes.to_numpy())
            column[variant[first[runs]]] = names

    blocks = [edits.iloc[start:stop] for start, stop in pairwise([*starts, len(edits)])]
    list(in_threads(annotate, blocks, 2, "Annotating"))
    length = np.append(index.coding_length, 0)[owner]
    columns = {name: _take(index.transcripts[name], owner) for name in ("gene", "gene_id", "transcript")}
    columns |= {"region": _take([*REGIONS, "intergenic"], region), "consequence": _take(list(SEVERITY), severity)}
    columns["coding_position"] = pd.arrays.IntegerArray(offset + np.int64(1), (owner < 0) | (region > _SPLICING))
    columns["coding_length"] = pd.arrays.IntegerArray(length, length == 0)
    several = np.flatnonzero(pd.notna(genes))
    lists = np.asarray(columns["gene"][several], object) + "," + genes[several]
    columns["genes"] = columns["gene"].add_categories(pd.Index(lists).difference(columns["gene"].categories))
    columns["genes"][several] = lists
    places = np.full(count, -1)
    places[several] = np.arange(len(several))
    return pd.DataFrame(columns | {"protein_change": change, "other_genes": _take(others[several], places)}, copy=False)


def _take(values: Iterable[object], places: np.ndarray) -> pd.Categorical:
    """Look values up. The place -1 gives NaN."""
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[places], distinct, validate=False)


def _hits(edits: pd.DataFrame, index: TranscriptIndex, genome: Reference | None) -> Hits:
    """Return each edit's hits in the region that takes precedence, with the results of `protein_effects`."""
    place, start, end = (edits[name].to_numpy() for name in ("place", "start", "end"))
    hits = index.overlaps(place, start, end)
    hits["promoter"] = _in_promoter(hits, start, index)
    precedence, best = _PRECEDENCE[hits["region"]] * ~hits["promoter"], np.full(len(edits), _PRECEDENCE.max())
    np.minimum.at(best, hits["variant"], precedence)
    hits = _only(hits, precedence == best[hits["variant"]])
    variant, removed, inserted = hits["variant"], hits["coding_bases"], edits["inserted"].array
    growth = edits["inserted_length"].to_numpy()[variant] - removed
    coding, near = hits["region"] == _EXONIC, hits["region"] <= _SPLICING
    ablated = removed == index.coding_length[hits["owner"]]
    rules = {
        "transcript_ablation": coding & ablated,
        "splice_donor_variant": near & hits["donor"],
        "splice_acceptor_variant": near & hits["acceptor"],
        "frameshift_variant": coding & (growth % 3 != 0),
        "inframe_insertion": coding & (growth > 0),
        "inframe_deletion": coding & (growth < 0),
        UNTRANSLATED: coding,
        PROMOTER: hits["promoter"],
    }
    severity = np.select(list(rules.values()), [SEVERITY[term] for term in rules], _SEVERITY[hits["region"]])
    change, guessed = np.full(len(variant), np.nan, dtype=object), np.zeros(len(variant), bool)
    if genome is not None:
        whole = coding & ~ablated & (removed == (end - start)[variant]) & edits["agrees"].to_numpy()[variant]
        effects = genome.protein_effects(_only(hits, whole), inserted[variant[whole]])
        severity[whole], change[whole], guessed[whole] = effects
    return hits | {"severity": severity, "protein_change": change, "guessed": guessed}


def _in_promoter(hits: Hits, start: np.ndarray, index: TranscriptIndex) -> np.ndarray:
    """Tell which hits lie in TERT's promoter, on any build. It outranks the non-coding genes that overlap it."""
    found = ((index.genes == "TERT")[index.gene] & index.codes & index.reverse)[hits["owner"]]
    before = start[hits["variant"][found]] - index.cds_end[hits["owner"][found]]
    found[found] = (before >= 0) & (before < _PROMOTER_BASES) & np.isin(hits["region"][found], _BEFORE_THE_START)
    return found


def _only(hits: Hits, wanted: np.ndarray) -> Hits:
    rows = np.flatnonzero(wanted)
    return {name: column[rows] for name, column in hits.items()}


def _further_genes(
    first: np.ndarray, gene: np.ndarray, wanted: np.ndarray | bool, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs of hits, which start at ``first``, that have wanted hits on further genes; and those genes."""
    run = np.repeat(np.arange(len(first)), np.diff(first, append=len(gene)))
    runs, genes = np.divmod(pd.unique((run * len(names) + gene)[wanted & (gene != gene[first][run])]), len(names))
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    parts = "," + names[genes]
    parts[starts] = names[genes[starts]]
    return runs[starts], np.add.reduceat(parts, starts)
