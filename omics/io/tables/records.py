"""From a text file or workbook to records: lines whose fields are joined by one character that no field holds."""

import csv
import io
import logging
import re
import zipfile
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, time
from itertools import chain, filterfalse
from pathlib import Path
from typing import IO, Any, AnyStr, Literal

from isal import igzip, igzip_lib

from omics.core import limits
from omics.errors import InputError

logger = logging.getLogger(__name__)

UNIT = "\x1f"
Kind = Literal["text", "gzip", "workbook", "parquet"]
_MAGIC: dict[bytes, Kind] = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1": "parquet",
}
_PART = re.compile(r"(.+?\.(?:xls[xmb]?|ods|rds|rda|rdata))#(.+)", re.IGNORECASE)
_NOT_THE_DATA = re.compile(
    r"read.?me|legend|notes?$|descriptions?$|dictionary|code.?book|contents|about$", re.IGNORECASE
)
# TCGA's Biotab, GEO's SOFT and ArrayExpress' SDRF keep their submitters' free text, in whatever encoding it came.
_UNCHECKED_TEXT = re.compile(rb"bcr_\w+\t|[!^][A-Z]\w+|#ID = |Source Name\t")
BATCH_CHARACTERS = 1_000_000
_LEAD_LINES, _LEAD_CHARACTERS = 100, 1_000_000
_BUFFER_BYTES = 1 << 16


def split_part(path: Path) -> tuple[Path, str]:
    """Split ``book.xlsx#Sheet`` or ``lists.RData#name`` into the file and the name of its part, if any."""
    named = None if path.exists() else _PART.fullmatch(path.name)
    return (path.with_name(named[1]), named[2]) if named else (path, "")


def file_kind(path: Path) -> Kind:
    """Tell a file's container from its first bytes, since browsers unpack files without renaming them."""
    path = split_part(path)[0]
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a file." if path.is_dir() else f"{path} does not exist.")
    with path.open("rb") as stream:
        start = stream.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run 'git lfs pull' where it was cloned.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page, not the data. Download the file that the page links to.")
    return next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), "text")


class _Inflated(io.RawIOBase):
    """The contents of a gzip file, as far as they stay within the limit of expansion."""

    def __init__(self, path: Path, packed: IO[bytes]) -> None:
        self.path, self.packed, self.contents, self.count = path, packed, igzip.IGzipFile(fileobj=packed), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.count += (count := self.contents.readinto(buffer))
        limits.check_expansion(self.path, self.count, self.packed.tell())
        return count


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """Open a plain or gzipped file. Damage that shows while it is read becomes an `InputError`."""
    path = split_part(Path(path))[0]
    is_gzip = file_kind(path) == "gzip"
    try:
        with path.open("rb") as stream:
            yield io.BufferedReader(_Inflated(path, stream), _BUFFER_BYTES) if is_gzip else stream
    except (EOFError, igzip_lib.IsalError, igzip.BadGzipFile) as error:  # type: ignore[misc]
        raise InputError(f"{path} is a truncated or damaged gzip file. Download or copy it again.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error


@contextmanager
def open_text(path: str | Path) -> Iterator[IO[str]]:
    """Like `open_bytes`, for UTF-8 text."""
    errors = "replace" if _UNCHECKED_TEXT.match(first_bytes(path)) else "strict"
    with open_bytes(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", errors) as text:
        yield text


def first_bytes(path: str | Path) -> bytes:
    """Return the start of a plain or gzipped file, to tell its format by."""
    with open_bytes(path) as stream:
        return stream.read(512).removeprefix(BOM_UTF8)


def text_records(path: Path) -> Iterator[str]:
    """Yield the records of a delimited text file, without the empty ones."""
    with open_text(path) as stream:
        lead = take_lead(iter(lambda: read_line(stream, path), ""), path)
        separator = _find_separator([line for line in lead if line.strip() and not line.startswith("#")] or lead)
        yield from _filled(chain.from_iterable(_text_batches(lead, stream, separator, path)))


def take_lead(lines: Iterable[str], path: Path) -> list[str]:
    """Take enough lines from the start to tell how a file is laid out."""
    lead, count, size = [], 0, 0
    for line in lines:
        lead.append(line)
        count += not line.startswith("#")
        size += len(line)
        limits.check_size(path, len(lead) - count, limits.COMMENT_LINES, "lines of comments at its start")
        if count >= _LEAD_LINES or (size > _LEAD_CHARACTERS and count >= 6):
            break
    return lead


def read_line(stream: IO[AnyStr], path: Path) -> AnyStr:
    """Read a line, or refuse one that is too long."""
    line = stream.readline(limits.LINE_CHARACTERS + 1)
    limits.check_size(path, len(line), limits.LINE_CHARACTERS, "characters in a line")
    return line


def _find_separator(lines: list[str]) -> str:
    def agreeing(separator: str) -> int:
        if separator == "\t":
            return sum(separator in line for line in lines)
        unquoted = ("".join(line.split('"')[::2]).strip() for line in lines)
        counts = Counter(line.count(separator) for line in unquoted)
        return max((number for count, number in counts.items() if count), default=0)

    if agreeing("\t") == len(lines):
        return "\t"
    best = max("\t;,|", key=agreeing)
    if agreeing(best) >= max(min(2, len(lines)), len(lines) / 4):
        return best
    return " " if agreeing(" ") >= max(2, len(lines) - 1) and " " in lines[0].strip() else "\t"


def _text_batches(lead: list[str], stream: IO[str], separator: str, path: Path) -> Iterator[list[str]]:
    """Turn lines into records many at a time, since most files have no quotation marks to attend to."""
    previous = ""
    for text in chain(["".join(lead)], iter(lambda: stream.read(BATCH_CHARACTERS) + read_line(stream, path), "")):
        if '"' in text or "```" in text or text.startswith("sep="):
            records = list(_quoted_records(io.StringIO(text), stream, separator, path))
        else:
            records = text.replace(separator, UNIT).split("\n")
        *_, before, last = ("", previous, *filter(None, records[-3:]))
        is_row = last.strip() and not last.startswith("#")
        if not text.endswith("\n") and is_row and last.count(UNIT) < before.count(UNIT):
            raise InputError(f"{path} ends in the middle of a row, so it is truncated. Download or copy it again.")
        previous = last
        yield records


def _quoted_records(lines: Iterator[str], following: Iterator[str], separator: str, path: Path) -> Iterator[str]:
    for line in lines:
        if '"' in line and not line.startswith("#"):
            try:
                yield UNIT.join(next(csv.reader(chain([line], lines, following), delimiter=separator, strict=True)))
            except csv.Error as error:
                raise InputError(
                    f"{path}: the quotation marks do not pair up in the line that starts {line[:30]!r}. "
                    "Close or remove them."
                ) from error
        elif not line.startswith(("```", "sep=")):
            yield line.rstrip("\n").replace(separator, UNIT)


def _filled(records: Iterable[str]) -> Iterator[str]:
    return filterfalse(str.isspace, filter(None, records))  # Python counts UNIT as white space.


def workbook_records(path: Path) -> list[str]:
    """Return the records of the sheet that the path names, or else of the first that holds data."""
    from python_calamine import CalamineError, CalamineWorkbook

    claimed, (path, wanted) = 0, split_part(path)
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(path) as zipped:
        claimed = sum(entry.file_size for entry in zipped.infolist())
    limits.check_expansion(path, claimed, path.stat().st_size)
    limits.check_size(path, claimed, limits.WORKBOOK_BYTES, "bytes when unpacked")
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = sorted(book.sheet_names, key=lambda name: bool(_NOT_THE_DATA.search(name)))
        if wanted and not (names := [name for name in names if name.strip().casefold() == wanted.casefold()]):
            raise InputError(f"{path} has no sheet '{wanted}'. It has: {', '.join(book.sheet_names)}.")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        first = next(sheets)
        sheet = next((sheet for sheet in chain([first], sheets) if sheet.height > 1 and sheet.width > 1), first)
    except (CalamineError, StopIteration) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again, or unpack it.") from error
    if len(book.sheet_names) > 1 and not wanted:
        logger.info("%s: reading the sheet '%s'. Name another as '%s#SHEET'.", path.name, sheet.name, path.name)
    rows = sheet.iter_rows() if sheet.height else []
    return list(_filled(UNIT.join([cell if type(cell) is str else _cell_text(cell) for cell in row]) for row in rows))


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
