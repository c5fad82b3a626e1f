"""One vocabulary for what a mutation does, the Sequence Ontology's, and the other tools' words for the same."""

import re
from unicodedata import normalize

# Each term with its other spellings (MAF, ANNOVAR, bcftools, ICGC, SnpEff), the most severe first.
_NON_SILENT = {
    "transcript_ablation": "",
    "frameshift_variant": "Frame_Shift_Del Frame_Shift_Ins frameshift frameshift_insertion frameshift_deletion "
    "frameshift_substitution frameshift_block_substitution exon_loss_variant",
    "stop_gained": "Nonsense_Mutation nonsense stopgain stopgain_SNV",
    "splice_acceptor_variant": "splice_acceptor",
    "splice_donor_variant": "splice_donor",
    "splice_site_variant": "Splice_Site splicing splice Splice_Site_SNP Splice_Site_Del Splice_Site_Ins",
    "stop_lost": "Nonstop_Mutation stoploss stoploss_SNV read_through Stop_Codon_Del Stop_Codon_Ins",
    "start_lost": "Translation_Start_Site startloss initiator_codon_variant Start_Codon_SNP Start_Codon_Del "
    "Start_Codon_Ins",
    "inframe_insertion": "In_Frame_Ins nonframeshift_insertion disruptive_inframe_insertion "
    "conservative_inframe_insertion",
    "inframe_deletion": "In_Frame_Del nonframeshift_deletion disruptive_inframe_deletion conservative_inframe_deletion",
    "missense_variant": "Missense_Mutation missense nonsynonymous_SNV nonsynonymous",
    "protein_altering_variant": "nonframeshift_substitution nonframeshift_block_substitution inframe_altering Indel",
    "coding_sequence_variant": "coding_sequence",
    "promoter_variant": "",
}
_SILENT = {
    "synonymous_variant": "Silent synonymous synonymous_SNV stop_retained_variant stop_retained start_retained_variant",
    "splice_region_variant": "Splice_Region",
    "5_prime_UTR_variant": "5'UTR UTR5 5_prime_utr 5_prime_UTR_premature_start_codon_gain_variant startgain "
    "De_novo_Start_InFrame De_novo_Start_OutOfFrame",
    "3_prime_UTR_variant": "3'UTR UTR3 3_prime_utr",
    "non_coding_transcript_variant": "RNA lincRNA exon_variant non_coding_transcript_exon_variant non_coding "
    "ncRNA_exonic ncRNA_splicing ncRNA_intronic mature_miRNA_variant",
    "intron_variant": "Intron intronic intragenic_variant",
    "upstream_gene_variant": "5'Flank upstream",
    "downstream_gene_variant": "3'Flank downstream",
    "intergenic_variant": "IGR intergenic intergenic_region",
}
NON_SILENT = tuple(_NON_SILENT)
SILENT = tuple(_SILENT)
TRUNCATING = NON_SILENT[: NON_SILENT.index("stop_lost")]
SEVERITY = {term: rank for rank, term in enumerate((*NON_SILENT, *SILENT))}
"""The rank of each term; 0 is the most severe."""
UNTRANSLATED = "coding_sequence_variant"
"""A change in a coding sequence that may or may not be silent."""
PROMOTER = "promoter_variant"
"""A change in TERT's promoter, the one non-coding driver that is common. The Sequence Ontology has no such term."""


def _key(word: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", word)).casefold()


_TERMS = {_key(word): term for term, words in (_NON_SILENT | _SILENT).items() for word in (term, *words.split())}


def consequence_term(text: str) -> str:
    """Return the most severe term that a tool's consequence, or list of them, means. Other text is kept as it is."""
    terms = [_TERMS[key] for word in re.split(r"[&,;|]", text) if (key := _key(word)) in _TERMS]
    return min(terms, key=SEVERITY.__getitem__, default=text)


def annovar_effect(regions: str, genes: str, effect: str) -> tuple[str | None, str | None, str | None]:
    """Return the gene that a call harms most, the consequence there, and any other genes that it alters.

    The arguments are ANNOVAR's ``Func``, ``Gene`` and ``ExonicFunc``. It lists the genes in the order of the regions,
    of which there are at most two. ``effect`` is that of the exonic one.
    """
    places = [effect if _key(place) == "exonic" and _key(effect) else place for place in re.split("[;,]", regions)]
    groups = genes.split(";")
    owners = [places[0]] * (len(groups) - 1) + [places[-1]] if len(groups) > 1 else [";".join(places)]
    hits = [
        (name, consequence_term(place))
        for group, place in zip(groups, owners, strict=True)
        for name in re.sub(r"\(.*?\)", "", group).split(",")  # Old versions put details in brackets.
    ]
    gene, term = min(hits, key=lambda hit: SEVERITY.get(hit[1], len(SEVERITY)))
    others = dict.fromkeys(name for name, found in hits if found in NON_SILENT and name != gene)
    return gene or None, term or None, ",".join(others) or None
