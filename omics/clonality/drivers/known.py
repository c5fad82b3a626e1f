"""Published facts about driver genes."""

import re
from collections.abc import Sequence

from omics.core.cohort import Cohort
from omics.core.columns import find_column

# The four most often mutated drivers of each TCGA cancer (Bailey et al., Cell 2018, Table S1). PAAD's are also those
# that the multi-omics paper compares its genes with.
KNOWN_DRIVERS = {
    "ACC": "TP53 CTNNB1 MEN1 PRKAR1A",
    "BLCA": "TP53 KMT2D KDM6A ARID1A",
    "BRCA": "PIK3CA TP53 CDH1 GATA3",
    "CESC": "PIK3CA KMT2C KMT2D FBXW7",
    "CHOL": "BAP1 PBRM1 IDH1 ARID1A",
    "COAD": "APC TP53 KRAS PIK3CA",
    "DLBC": "BTG2 KMT2D HIST1H1E PIM1",
    "ESCA": "TP53 KMT2D NFE2L2 PIK3CA",
    "GBM": "PTEN TP53 EGFR PIK3CA",
    "HNSC": "TP53 FAT1 CDKN2A NOTCH1",
    "KICH": "TP53 PTEN",
    "KIRC": "VHL PBRM1 SETD2 BAP1",
    "KIRP": "MET SETD2 BAP1 CUL3",
    "LAML": "DNMT3A NPM1 RUNX1 TP53",
    "LGG": "IDH1 TP53 ATRX CIC",
    "LIHC": "TP53 CTNNB1 ALB APOB",
    "LUAD": "TP53 KRAS KEAP1 STK11",
    "LUSC": "TP53 KMT2D CDKN2A FAT1",
    "MESO": "NF2 BAP1 TP53 LATS2",
    "OV": "TP53 NF1 CDK12 BRCA1",
    "PAAD": "KRAS CDKN2A TP53 SMAD4",
    "PCPG": "HRAS NF1 EPAS1 RET",
    "PRAD": "TP53 SPOP FOXA1 KMT2D",
    "READ": "APC TP53 KRAS PIK3CA",
    "SARC": "TP53 ATRX RB1",
    "SKCM": "BRAF NRAS MECOM COL5A1",
    "STAD": "TP53 ARID1A DMD PIK3CA",
    "TGCT": "KIT KRAS PTMA NRAS",
    "THCA": "BRAF NRAS HRAS EIF1AX",
    "THYM": "GTF2I HRAS NRAS TP53",
    "UCEC": "PTEN PIK3CA TP53 ARID1A",
    "UCS": "TP53 FBXW7 PIK3CA PPP2R1A",
    "UVM": "GNAQ GNA11 SF3B1 BAP1",
}
# Genes that are often deleted or amplified: chromosome, start on GRCh37 and on GRCh38, and length, in kb (Ensembl).
DELETED = {
    "APC": ("5", 112043, 112707, 139),
    "ARID1A": ("1", 27022, 26693, 87),
    "ATM": ("11", 108093, 108223, 147),
    "BAP1": ("3", 52435, 52401, 10),
    "BRCA2": ("13", 32889, 32315, 85),
    "CDKN2A": ("9", 21967, 21967, 28),
    "FAT1": ("4", 187508, 186587, 139),
    "MAP2K4": ("17", 11924, 12020, 124),
    "NF1": ("17", 29421, 31094, 288),
    "NF2": ("22", 29999, 29603, 96),
    "PBRM1": ("3", 52579, 52545, 141),
    "PTEN": ("10", 89622, 87862, 109),
    "RB1": ("13", 48877, 48303, 179),
    "SMAD4": ("18", 48494, 51028, 118),
    "SMARCB1": ("22", 24129, 23786, 48),
    "STK11": ("19", 1189, 1177, 40),
    "TGFBR2": ("3", 30647, 30606, 88),
    "TP53": ("17", 7565, 7661, 26),
    "VHL": ("3", 10182, 10141, 12),
    "ZNRF3": ("22", 29279, 28883, 174),
}
AMPLIFIED = {
    "AKT2": ("19", 40736, 40230, 56),
    "CCND1": ("11", 69455, 69641, 14),
    "CCNE1": ("19", 30302, 29811, 13),
    "CDK4": ("12", 58141, 57747, 9),
    "CDK6": ("7", 92234, 92604, 232),
    "EGFR": ("7", 55086, 55019, 238),
    "ERBB2": ("17", 37844, 39687, 43),
    "FGFR1": ("8", 38268, 38400, 58),
    "FGFR2": ("10", 123237, 121478, 121),
    "FGFR3": ("4", 1795, 1793, 16),
    "KIT": ("4", 55524, 54657, 83),
    "KRAS": ("12", 25357, 25205, 47),
    "MDM2": ("12", 69201, 68808, 38),
    "MDM4": ("1", 204485, 204516, 58),
    "MET": ("7", 116312, 116672, 126),
    "MYC": ("8", 128747, 127735, 6),
    "MYCN": ("2", 16080, 15940, 7),
    "PDGFRA": ("4", 55095, 54229, 70),
    "PIK3CA": ("3", 178865, 179148, 92),
    "TERT": ("5", 1253, 1253, 42),
}
_CANCER_COLUMNS = ("cancer_type_acronym", "project_id", "project_code", "type", "oncotree_code", "cancer_type")


def known_drivers(cohort: Cohort, known: str | Sequence[str] | None = None, preset: str = "default") -> list[str]:
    """Return the known drivers to compare a cohort's genes with.

    Parameters
    ----------
    cohort
        Unless ``known`` is given, its cancer is the TCGA code that nine in ten patients have in a column such as
        ``project_id`` or ``oncotree_code``, or else that in a name such as ``tcga_lgg``. Without one, none is known.
    known
        Genes, or TCGA codes such as "LGG", which stand for that cancer's.
    preset
        With "paper" the default is pancreatic cancer.

    Returns
    -------
    list of str
        The genes' symbols.

    Examples
    --------
    >>> from omics.simulation import simulate_cohort
    >>> known_drivers(simulate_cohort(20), "LGG")
    ['IDH1', 'TP53', 'ATRX', 'CIC']
    """
    if known is None:
        known = ["PAAD"] if preset == "paper" else _cancer(cohort)
    names = [known] if isinstance(known, str) else known
    return list(dict.fromkeys(gene for name in names for gene in KNOWN_DRIVERS.get(name.upper(), name).split()))


def _cancer(cohort: Cohort) -> list[str]:
    columns = filter(None, (find_column(cohort.clinical, name) for name in _CANCER_COLUMNS))
    shares = [cohort.clinical[column].value_counts(normalize=True) for column in columns]
    for text in (*(str(share.index[0]) for share in shares if share.max() >= 0.9), cohort.name):
        words = re.split(r"[\W_]+", text.upper())
        codes = [word for word in words if word in KNOWN_DRIVERS]
        if len(codes) == 1 and ("TCGA" in words or len(words) == 1 or codes[0] not in ("ACC", "READ", "OV")):
            return codes
    return []
