"""TCGA barcodes, in any spelling: ``TCGA-2J-AAB1-01A-11R-A41B-07``, ``TCGA.2J.AAB1.01``, ``tcga_2j_aab1``."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

SampleKind = Literal["primary", "recurrence", "metastasis", "normal", "other", "unclear"]

_BARCODE = re.compile(
    r"TCGA-?(?P<site>[A-Z\d]{2})-?(?P<participant>[A-Z\d]{4})"
    r"(-(?P<sample_type>\d\d)(?P<vial>[A-Z])?"
    r"(-(?P<portion>\d\d)(?P<analyte>[A-Z])?(-(?P<plate>[A-Z\d]{4})(-(?P<centre>\d\d))?)?)?)?(?![A-Z\d])"
)
_SEPARATORS = str.maketrans("._ –‑", "-----")
_KINDS: dict[int, SampleKind] = {
    **dict.fromkeys((1, 3, 5, 9), "primary"),
    **dict.fromkeys((2, 4, 40), "recurrence"),
    **dict.fromkeys((6, 7), "metastasis"),
    **dict.fromkeys(range(10, 20), "normal"),
}


class Barcode(NamedTuple):
    """The parts of a barcode. Those that a short barcode lacks are empty."""

    site: str
    participant: str
    sample_type: str
    vial: str
    portion: str
    analyte: str
    plate: str
    centre: str

    @property
    def patient(self) -> str:
        """The patient's barcode."""
        return f"TCGA-{self.site}-{self.participant}"

    @property
    def kind(self) -> SampleKind | None:
        """The kind of tissue, if the barcode says."""
        return _KINDS.get(int(self.sample_type), "other") if self.sample_type else None

    def __str__(self) -> str:
        parts = (self.patient, self.sample_type + self.vial, self.portion + self.analyte, self.plate, self.centre)
        return "-".join(filter(None, parts))


@lru_cache(maxsize=50_000)
def parse_barcode(identifier: str, *, anywhere: bool = False) -> Barcode | None:
    """Split the barcode that an identifier starts with (or holds ``anywhere``); None if there is none."""
    text = identifier.strip().upper().translate(_SEPARATORS)
    match = _BARCODE.search(text) if anywhere else _BARCODE.match(text)
    return None if match is None else Barcode(**match.groupdict(""))


def patient_id(identifier: str) -> str:
    """Return the patient of a TCGA barcode, and any other identifier as it is."""
    barcode = parse_barcode(identifier)
    return identifier.strip() if barcode is None else barcode.patient
