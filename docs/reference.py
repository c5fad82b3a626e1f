"""Builds the API reference, of the modules that api.md lists: ``python docs/reference.py FOLDER``."""

import importlib
import re
import sys
import warnings
from pathlib import Path
from typing import Any

_PAGE = Path(__file__).with_name("api.md").read_text(encoding="utf-8")
MODULES = dict(re.findall(r"^- `([\w.]+)`:(.*(?:\n .*)*)", _PAGE, re.MULTILINE))


def public(name: str) -> dict[str, Any]:
    """Return the objects that the page lists for a module, followed by its other exports."""
    module = importlib.import_module(name)
    return {one: getattr(module, one) for one in [*re.findall(r"\w+", MODULES[name]), *getattr(module, "__all__", [])]}


def _is_worth_showing(member: Any) -> bool:
    """Leave out scikit-learn's metadata routing, and attributes that only the class's own docstring describes."""
    return not member.name.endswith("_request") and bool(member.kind != "variable" or member.docstring)


def build(folder: Path) -> None:
    """Write a page for each module. A warning of pdoc's is an error."""
    import pdoc

    for name in MODULES:
        objects = public(name)  # pdoc reads a module's dictionary, where lazy exports are absent.
        vars(sys.modules[name]).update(objects, __all__=list(objects))
    pages = {name: pdoc.doc.Module(sys.modules[name]) for name in MODULES}
    for page in pages.values():
        for member in page.classes:
            member.own_members = [one for one in member.own_members if _is_worth_showing(one)]
    pdoc.render.configure(docformat="numpy", show_source=False, footer_text="For research, not clinical use")
    warnings.filterwarnings("error", module="pdoc")
    warnings.filterwarnings("ignore", "Error parsing type annotation")  # It is then shown as it is written.
    files = {"index.html": pdoc.render.html_index(pages), "search.js": pdoc.render.search_index(pages)}
    files |= {f"{name.replace('.', '/')}.html": pdoc.render.html_module(page, pages) for name, page in pages.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
