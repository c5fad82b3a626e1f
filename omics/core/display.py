"""How cohorts and results show themselves in a notebook."""

from collections.abc import Mapping
from dataclasses import fields
from html import escape
from typing import Any

import numpy as np
import pandas as pd

_ROWS, _COLUMNS, _CHARACTERS = 12, 16, 200


class Displayed:
    """A dataclass that a notebook shows field by field, with its tables folded."""

    def _repr_html_(self) -> str:
        result: Any = self
        return as_html(type(self).__name__, {one.name: getattr(self, one.name) for one in fields(result)})


def as_html(title: str, parts: Mapping[Any, Any]) -> str:
    """Return a title and named parts as HTML. Text is escaped, and of anything large only the beginning is shown."""
    return f"<div><b>{escape(title)}</b>{''.join(_part(str(name), value) for name, value in parts.items())}</div>"


def _part(name: str, value: Any) -> str:
    if value is None or (isinstance(value, Mapping | list | tuple) and not value):
        return ""
    if isinstance(value, pd.DataFrame | pd.Series):
        name += f" ({' × '.join(map(str, value.shape))})"
        inside = pd.DataFrame(value).to_html(max_rows=_ROWS, max_cols=_COLUMNS, border=0, float_format="{:.4g}".format)
    elif isinstance(value, Mapping) and len(value) <= _COLUMNS:
        inside = as_html("", value)
    elif hasattr(value, "_repr_html_"):
        inside = value._repr_html_()
    else:
        is_bulk = isinstance(value, Mapping | list | tuple) and not all(map(np.isscalar, value))
        text = f"{len(value)} items" if is_bulk else f"{value:.4g}" if isinstance(value, float) else str(value)
        text = f"array of shape {value.shape}" if isinstance(value, np.ndarray) and value.size > _ROWS else text
        return f"<div>{escape(name)}: {escape(text[:_CHARACTERS])}{'…' * (len(text) > _CHARACTERS)}</div>"
    return f'<details><summary>{escape(name)}</summary><div style="margin-left: 1.5em">{inside}</div></details>'
