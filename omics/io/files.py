"""Finds a folder's data files by their names."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from omics.errors import InputError

Patterns = Mapping[str, Sequence[str]]

_NOT_DATA = (".md", ".json", ".yaml", ".yml", ".html", ".pdf", ".png", ".log", ".py", ".r", ".md5", ".tbi", ".idx")
_LEFTOVERS = (".bak", ".orig", ".part", ".tmp", ".crdownload", ".parcel", ".partial", "~")


def entries(folder: Path) -> list[Path]:
    """List the files and folders that may hold data: not hidden ones, notes, indexes or backups."""

    def is_data(name: str) -> bool:
        return not name.startswith((".", "~$", "__macosx", "readme", "license")) and not name.endswith(
            _NOT_DATA + _LEFTOVERS
        )

    return sorted(path for path in folder.iterdir() if is_data(path.name.lower()))


def files_below(folder: Path, depth: int) -> list[Path]:
    """List the data files in a folder, and down to this many folders below it."""
    paths = entries(folder)
    below = [file for path in paths if depth and path.is_dir() for file in files_below(path, depth - 1)]
    return [path for path in paths if path.is_file()] + below


def match_roles(paths: Sequence[Path], patterns: Patterns) -> dict[str, Path]:
    """Give each role the file that matches the first of its patterns to match any. A tie is an error."""
    found = {}
    for role, choices in patterns.items():
        matches = ([path for path in paths if re.search(choice, path.name, re.IGNORECASE)] for choice in choices)
        if best := next(filter(None, matches), None):
            if len(best) > 1:
                raise InputError(
                    f"{best[0].parent} holds both {best[0].name} and {best[1].name} for '{role}'. "
                    "Move one away, or name the parts in a YAML file."
                )
            found[role] = best[0]
    return found
