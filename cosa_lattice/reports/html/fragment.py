"""Draws a report as a fragment of HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, visible


def as_html(blocks: Iterable[Block]) -> str:
    """The blocks as one HTML element, with all their text escaped."""
    # The classes stop Jupyter from typesetting a name that holds dollar signs.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(map(_block, blocks)) + "</div>"


def _text(text: str) -> str:
    return escape(visible(text))


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<p><strong>{_text(block.text)}</strong></p>"
    return _table(block) if isinstance(block, Table) else f"<p>{_text(block)}</p>"


def _table(table: Table) -> str:
    head = _row(table.columns, [column.title for column in table.columns], "th")
    body = "\n".join(_row(table.columns, row, "td") for row in table.rows)
    foot = f"<tfoot>{_row(table.columns, table.footer, 'th')}</tfoot>" if table.footer else ""
    return f"<table><thead>{head}</thead><tbody>{body}</tbody>{foot}</table>"


def _row(columns: Sequence[TableColumn], cells: Sequence[str], tag: str) -> str:
    drawn = (
        f'<{tag} style="{_style(column)}">{_text(cell)}</{tag}>'
        for column, cell in zip(columns, cells, strict=True)
    )
    return f"<tr>{''.join(drawn)}</tr>"


def _style(column: TableColumn) -> str:
    if column.numeric:
        return "text-align:right;white-space:nowrap"
    return "text-align:left" if column.wraps else "text-align:left;white-space:pre;font-family:monospace"
