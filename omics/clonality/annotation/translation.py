"""What an edit of a coding sequence does to its protein."""

from itertools import product

_AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
NUCLEAR = {"".join(codon): letter for codon, letter in zip(product("TCAG", repeat=3), _AMINO_ACIDS, strict=True)}
MITOCHONDRIAL = NUCLEAR | {"TGA": "W", "ATA": "M", "AGA": "*", "AGG": "*"}
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


def reverse_complement(bases: str) -> str:
    """Return the other strand."""
    return bases.translate(_COMPLEMENT)[::-1]


def translate(bases: str, code: dict[str, str] = NUCLEAR) -> str:
    """Translate codons. One that is incomplete or holds an unknown base gives X."""
    return "".join([code.get(bases[start : start + 3], "X") for start in range(0, len(bases), 3)])


def protein_effect(
    codons: str, offset: int, removed: int, inserted: str, code: dict[str, str], *, is_first: bool
) -> tuple[str, str, str]:
    """Replace ``removed`` bases at ``offset`` of the first codon. Return the consequence, and the old and new residues.

    ``is_first`` says that the codons are the first of their protein.
    """
    last, growth = (offset + removed + 2) // 3 * 3, len(inserted) - removed
    if growth % 3:
        return "frameshift_variant", translate(codons[:3], code), "fs"
    old = translate(codons[:last], code)
    new = translate(codons[:offset] + inserted + codons[offset + removed : last], code)
    if ("*" in old) != ("*" in new):
        term = "stop_lost" if "*" in old else "stop_gained"
    elif is_first and old.startswith("M") and not new.startswith("M"):
        term = "start_lost"
    elif growth:
        term = "inframe_insertion" if growth > 0 else "inframe_deletion"
    elif "X" in old + new:
        term = "coding_sequence_variant"
    else:
        term = "synonymous_variant" if old == new else "missense_variant"
    return term, old or "-", new or "-"
