"""What commands print. Ids and file names come from outside, so they reach a terminal as plain text only."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from w2v_stream.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """Aligned columns that are never cut short, so that ids can be copied and piped."""
    cells = [[printable(str(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def progress_bars() -> "Progress":
    """Bars on standard error if it is a terminal, which vanish at the end."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)
