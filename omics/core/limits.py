"""The sizes past which an input is refused, all well above real use."""

from pathlib import Path

from omics.errors import InputError

LINE_CHARACTERS = 100_000_000
COMMENT_LINES = 100_000
ABSENT_FIELDS = 1_000
MATRIX_COLUMNS, MATRIX_VALUES = 2_000_000, 2_000_000_000
TABLE_COLUMNS, TABLE_CELLS = 100_000, 500_000_000
ARCHIVE_FILES, ARCHIVE_BYTES = 200_000, 100_000_000_000
WORKBOOK_BYTES = 2_000_000_000
DESCRIPTION_CHARACTERS = 1_000_000
EXPANSION, FREE_BYTES = 300, 100_000_000  # Tables shrink 3 to 50 times; a file of one repeated byte, 1,000 times.


def check_size(source: str | Path, count: int, limit: int, what: str) -> None:
    """Refuse an input that has, or says that it has, more than ``limit`` of something."""
    if count > limit:
        raise too_large(source, limit, what)


def too_large(source: str | Path, limit: int, what: str) -> InputError:
    """Make the error of `check_size`."""
    return InputError(f"{source} has more than {limit:,} {what}, which is the limit. Give only the part you need.")


def check_expansion(source: str | Path, unpacked: int, packed: int) -> None:
    """Refuse a compressed file that grows far more than data do."""
    if unpacked > max(FREE_BYTES, EXPANSION * packed):
        raise InputError(
            f"{source} unpacks to more than {EXPANSION} times its size, which is the limit. "
            "If it does hold data, unpack it yourself and give the result."
        )
