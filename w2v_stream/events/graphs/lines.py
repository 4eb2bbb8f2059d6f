"""An edge list as text: its comments, its separator and its header, if it has one."""

import re
from collections.abc import Iterator
from itertools import chain
from statistics import mode
from typing import TextIO

from w2v_stream.errors import InputError
from w2v_stream.events.delimited import Layout, cells_of, rows_of_block, without_headers
from w2v_stream.events.graphs.columns import NAMES, places_of
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.mapping import plain_name
from w2v_stream.events.rows import Rows
from w2v_stream.events.text import blocks_of

_HEAD = 1000  # lines that tell the layout
_MARKED = re.compile(r"^[ \t]*[#%].*", re.MULTILINE)  # a comment, or an edge from a #hashtag
_COMMENT = re.compile(r"^[ \t]*[#%](?!\w).*", re.MULTILINE)
_TO_HASHTAG = re.compile(r"[^\s#%][\t,;| ]#\w")
_NETWORKX = re.compile(r"(?<=[ \t,])\{[^{}\n]*\}$", re.MULTILINE)
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_TIME = re.compile(r"\d{9,}(\.\d*)?")
_GAPS = ("", "nan", "na", "null", "none", "inf")


def rows_of_lines(text: TextIO, settings: GraphSettings) -> Iterator[Rows]:
    blocks = ((line, _plain(_without_matrix_size(block))) for line, block in blocks_of(text))
    _, first = next(blocks, (1, ""))
    if "\0" in first:
        raise InputError("this is not UTF-8 text: save a workbook as CSV, or give --encoding, such as utf-16")
    has_hashtags = "#" in first and _TO_HASHTAG.search(first)
    layout = _layout_of((first if has_hashtags else _MARKED.sub("", first)).split("\n", _HEAD)[:_HEAD], settings)
    for line, block in chain([(layout.skip + 1, first.split("\n", layout.skip)[-1])], blocks):
        if not has_hashtags and _has_marks(block) and (marked := _MARKED.search(block)):
            line += block.count("\n", 0, marked.start())
            raise InputError(f"line {line}: put a space after the # or % of a comment, or quotes around an id")
        block = block.replace("\t", " ") if layout.separator == " " else block
        rows = rows_of_block(block, line, layout)
        yield without_headers(rows, "source", "target") if any(layout.names) else rows


def _has_marks(block: str) -> bool:
    return "#" in block or "%" in block


def _without_matrix_size(block: str) -> str:
    """Below its comments, a Matrix Market file has a line of three sizes, which would pass for an edge."""
    if not block.startswith("%%MatrixMarket"):
        return block
    return re.sub(r"^[ \t]*\d.*", "", block, count=1, flags=re.MULTILINE)


def _plain(block: str) -> str:
    """With blank lines for comments, and the weight for the dict with which NetworkX ends a line."""
    block = _COMMENT.sub("", block) if _has_marks(block) else block
    return _NETWORKX.sub(_weight_in, block) if "}\n" in block else block


def _weight_in(attributes: re.Match[str]) -> str:
    weight = re.search(r"""['"]weight['"]: ?(?:np\.\w+\()?([^,})]+)""", attributes[0])
    return weight[1] if weight else "1"


def _layout_of(lines: list[str], settings: GraphSettings) -> Layout:
    separator = _separator_of([line for line in lines if line.strip()])
    lines = [" ".join(line.split()) for line in lines] if separator == " " else lines
    table = {at: cells for at, line in enumerate(lines) if any(cells := cells_of(line, separator))}
    starts = [at for at, cells in table.items() if sum(map(bool, cells)) > 1]
    if not starts:
        raise InputError("no edge found: expected two ids a line, split by spaces, a tab, a comma, a semicolon or |")
    first, *others = rows = [table[at] for at in starts]
    if _is_header(first, [row for row in others if row != first], settings):  # what stands above it is a title
        return Layout(separator, starts[0] + 1, first, places_of(first, len(first), settings))
    width = mode(max(at for at, cell in enumerate(row, 1) if cell) for row in rows)
    if width == 3 and settings.weight is None and all(_TIME.fullmatch(_cell(row, 2)) for row in rows):
        raise InputError('the third column may hold times: leave it out with --weight "", or use it with --weight 3')
    return Layout(separator, min(table), [""] * width, places_of([], width, settings))


def _separator_of(lines: list[str]) -> str:
    separator = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)), " ")
    mixes_spaces = not all("\t" in line for line in lines) and len({len(line.split()) for line in lines}) == 1
    return " " if separator == "\t" and mixes_spaces else separator


def _is_header(first: list[str], others: list[list[str]], settings: GraphSettings) -> bool:
    """A flag names a column; or two known names are no node's; or it has only new words, one of them above numbers."""
    if any(name and not name.isdecimal() for name in (settings.source, settings.target, settings.weight)):
        return True
    seen = {cell for row in others for cell in row if cell}
    new = [plain_name(cell) for cell in first if cell not in seen]
    if sum(any(map(known.fullmatch, new)) for known in NAMES.values()) > 1:
        return True
    if not others or len(new) < len(first) or any(map(NUMBER.fullmatch, first)):
        return False
    words = [at for at, name in enumerate(new) if name not in _GAPS]
    return any(all(NUMBER.fullmatch(_cell(row, at)) for row in others) for at in words)


def _cell(row: list[str], at: int) -> str:
    return row[at] if at < len(row) else ""
