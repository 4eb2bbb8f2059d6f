"""Text files with a sentence a line, as batches of words."""

import logging
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.errors import InputError
from w2v_stream.events.batch import Sentences
from w2v_stream.events.ids import MAX_ID_BYTES
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.text import NotTextError, open_text, opened, utf8_of
from w2v_stream.native.arrays import Longs
from w2v_stream.native.arrow import strings, to_arrow
from w2v_stream.native.jit import kernel
from w2v_stream.validation import validated

log = logging.getLogger(__name__)

BLOCK = 1 << 20  # characters; a longer line is cut, between two words, into sentences of up to twice as many
# What `str.split` splits at, and the byte-order marks that joining files leaves inside a text.
_SPACES = [char for char in map(chr, range(0x3001)) if char.isspace()] + ["\ufeff"]
_WIDE_SPACES = [char for char in _SPACES if not char.isascii()]
_IN_WORD = np.array([byte > 127 or chr(byte) not in _SPACES for byte in range(256)], np.uint8)


class TextFiles:
    """Text files for `Item2Vec.learn`: a sentence a line, words between whitespace. They are read in blocks.

    `on_read` is told how many of the files' bytes have been read so far.
    """

    def __init__(
        self, *paths: str | PathLike[str], encoding: str = "utf-8", on_read: Callable[[int], None] = lambda done: None
    ) -> None:
        self._paths, self._on_read = list(map(Path, paths)), on_read
        self._encoding = validated(Mapping, {"encoding": encoding}).encoding
        self.words = self.skipped = 0  # known once the files are read
        for path in self._paths:
            with opened(path):  # a mistyped name fails now, not after the files before it are learnt
                pass

    def __iter__(self) -> Iterator[Sentences]:
        words = skipped = before = 0
        for path in self._paths:
            with opened(path) as raw:
                for data in _blocks(open_text(raw, path, self._encoding)):
                    self._on_read(before + raw.tell())
                    sentences, too_long = _sentences(data)
                    words, skipped = words + len(sentences), skipped + too_long
                    if len(sentences):
                        yield sentences
            before += path.stat().st_size
        if not words:
            raise InputError(f"no word of at most {MAX_ID_BYTES} bytes in {', '.join(map(str, self._paths))}")
        if skipped:
            log.warning("skipped %d words of more than %d bytes", skipped, MAX_ID_BYTES)
        self.words, self.skipped = words, skipped

    def summary(self) -> dict[str, Any]:
        """Counts under the names that they have for an event log. Only the distinct words are held."""
        sentences, known, recent = 0, strings([]), []
        for batch in self:
            sentences += len(batch.offsets) - 1
            recent.append(pc.unique(batch.items))
            if sum(map(len, recent)) > 4 * len(known):
                known, recent = pc.unique(pa.chunked_array([known, *recent])), []
        items = len(pc.unique(pa.chunked_array([known, *recent])))
        counts = {"events": self.words, "sessions": sentences, "items": items, "skipped": self.skipped}
        return counts | {"first_ts": None, "last_ts": None, "mapping": {"text": "a sentence a line"}}


def _blocks(text: TextIO) -> Iterator[bytes]:
    """UTF-8 in which all whitespace is ASCII. A block ends with a line, or failing that with a word."""
    line, rest = 1, ""
    while (block := rest + (more := text.read(BLOCK))) != "":
        if not block.isascii():
            for space in _WIDE_SPACES:
                block = block.replace(space, " ")
        end = len(block) if len(more) < BLOCK else block.rfind("\n") + 1 or max(map(block.rfind, _SPACES)) + 1
        block, rest = block[: end or None], block[end:]
        try:
            data = utf8_of(block, line)
        except NotTextError as error:
            raise InputError(f"{error}: name the file's encoding with --encoding") from None
        if not end:
            raise InputError(f"line {line} has no whitespace in {BLOCK:,} characters: split it into words first")
        yield data
        line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _sentences(data: bytes) -> tuple[Sentences, int]:
    """The sentences without their overlong words, and the number of those."""
    letters, bounds, offsets = _split(np.frombuffer(data + b"\n", np.uint8), _IN_WORD)
    words = pa.LargeStringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(letters))
    fits = np.diff(bounds) <= MAX_ID_BYTES
    too_long = np.flatnonzero(~fits)
    if len(too_long):
        words, offsets = words.filter(to_arrow(fits)), offsets - np.searchsorted(too_long, offsets)
    return Sentences(words, offsets[np.diff(offsets, prepend=-1) > 0]), len(too_long)


@kernel
def _split(text: NDArray[np.uint8], in_word: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], Longs, Longs]:
    """The words' bytes, each word's bounds in them, and each line's bounds in the words. `text` ends with a line.

    Where words end cannot be predicted, so every byte is written, and only the counters decide what stays.
    """
    letters = np.empty(len(text), np.uint8)
    bounds, lines = np.empty(len(text) // 2 + 2, np.int64), np.empty(len(text) + 1, np.int64)
    bounds[0] = lines[0] = 0
    size, words, ends, before = np.uint64(0), np.uint64(1), 1, np.uint8(0)
    for byte in text:
        inside = in_word[byte]
        letters[size], bounds[words] = byte, size
        size += np.uint64(inside)
        words += np.uint64(before > inside)
        before = inside
        if byte == 10:
            lines[ends] = words - 1
            ends += 1
    return letters[:size], bounds[:words], lines[:ends]
