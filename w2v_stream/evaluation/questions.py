"""Files of people's judgements about words: analogy questions, and ratings of how alike two words are."""

import csv
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from w2v_stream.errors import InputError
from w2v_stream.events.text import blocks_of, open_text, opened, utf8_of


def analogies_in(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each question's section and its four words."""
    section = ""
    for number, line in _lines(path):
        if line.startswith(":") and (line[1:2].isspace() or len(line.split()) != 4):
            section = line[1:].strip()
        elif len(line.split()) == 4:
            yield section, line.split()
        else:
            raise InputError(f"{path}: line {number}: expected four words or ': section', not {line[:80]!r}")


def rated_pairs_in(path: Path) -> Iterator[tuple[str, str, float]]:
    """The ratings are the first column of numbers after the two words, as in the original SimLex file."""
    lines, column, headed = list(_lines(path)), None, False
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for _, line in lines) > len(lines)), " ")
    for number, line in lines:
        row = next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True))
        fields = [field.strip() for field in row]
        numbers = [at for at in range(2, len(fields)) if math.isfinite(_number(fields[at]))]
        column = column or min(numbers, default=None)
        if column and column in numbers:
            yield fields[0], fields[1], _number(fields[column])
        elif column is None and not headed:  # titles, down to the columns' heading
            headed = any(fields[2:]) and separator != " "
        elif any(fields):
            raise InputError(f"{path}: line {number}: expected two words and a rating, not {line[:80]!r}")
    if column is None:
        raise InputError(f"{path}: no line has two words and then a rating")


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return math.nan


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line with its number, but for blank ones and comments."""
    with opened(path) as raw:
        for first, block in blocks_of(open_text(raw, path, "utf-8-sig")):
            utf8_of(block, first)
            lines = enumerate(map(str.strip, block.split("\n")), first)
            yield from ((number, line) for number, line in lines if line and not line.startswith("#"))
