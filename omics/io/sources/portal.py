"""What the reader of cohorts needs to know of a portal."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from omics.io.assemble import Parts
from omics.io.tables.layout import TextTable


@dataclass(frozen=True)
class Portal:
    """A portal's name, and the steps of reading that are particular to it.

    Attributes
    ----------
    add_download
        Given a folder, or a file that may stand for its folder: None if that is not from this portal. Otherwise it adds
        what only it can read, and returns the files that are still to be read, by role.
    add_table
        Given a table and its role, if known: add it and return true, if it has a layout of this portal.
    add_file
        Likewise, for a file that is no ordinary table.
    finish
        Called when all the parts have been read.
    """

    name: str
    add_download: Callable[[Parts, Path], dict[str, Path] | None] = lambda parts, path: None
    add_table: Callable[[Parts, TextTable, str | None], bool] = lambda parts, table, role: False
    add_file: Callable[[Parts, Path, str | None], bool] = lambda parts, path, role: False
    finish: Callable[[Parts], None] = lambda parts: None
