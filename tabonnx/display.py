"""Tables for notebooks and terminals. They set no colour, so they suit light and dark themes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

_MOST_ROWS = 40
_CELL = "text-align:left;padding:2px 14px 2px 6px;border-bottom:1px solid #8884"


def paragraph(text: str, *, bold: bool = False) -> str:
    style = "margin:10px 0 4px;white-space:pre-wrap" + (";font-weight:600" if bold else "")
    # The class keeps Jupyter from reading dollar signs in users' text as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{escape(text)}</div>'


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], *, folded: bool = False
) -> str:
    """Every cell is escaped, and those beyond the header are left out.

    A long table is cut, and a folded one opens on a click.
    """
    rows = list(rows)
    if not rows:
        return ""
    body = "".join(_row("td", cells[: len(header)]) for cells in rows[:_MOST_ROWS])
    rest = paragraph(f"and {len(rows) - _MOST_ROWS:,} more") if len(rows) > _MOST_ROWS else ""
    content = (
        '<table class="tex2jax_ignore mathjax_ignore" style="border-collapse:collapse;margin:0">'
        f"<thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{rest}"
    )
    if not folded:
        return paragraph(title, bold=True) + content
    summary = f'<summary style="margin:10px 0 4px;font-weight:600">{escape(title)}</summary>'
    return f"<details>{summary}{content}</details>"


def _row(tag: str, cells: Sequence[Any]) -> str:
    inner = "".join(f'<{tag} style="{_CELL}">{escape(printable(cell))}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The same for a terminal. Counts go right."""
    columns = []
    for name, *cells in zip(header, *rows):
        texts = [name, *map(printable, cells)]
        pad = str.rjust if any(type(cell) is int for cell in cells) else str.ljust
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns))


def printable(cell: Any) -> str:
    """Names come from files, and must not move a terminal's cursor."""
    text = "" if cell is None else f"{cell:,}" if type(cell) is int else str(cell)
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
