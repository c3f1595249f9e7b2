"""Pieces of what a notebook shows. The user's names stay text in them."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from malkus._commands.results import cell_text


def text(value: Any) -> str:
    # Alone in its element, a dollar sign starts no formula.
    return html.escape(cell_text(value)).replace("$", "<span>$</span>")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], align: str = "right") -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        style = f'style="text-align: {align}"'
        return f"<tr>{''.join(f'<{tag} {style}>{text(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def bullets(sentences: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{text(each)}</li>' for each in sentences)}</ul>"
