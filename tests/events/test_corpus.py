import bz2
import gzip
import lzma
import re
from itertools import chain, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2v_stream import Item2Vec, TextFiles
from w2v_stream.errors import InputError
from w2v_stream.events import corpus
from w2v_stream.events.formats import is_text
from w2v_stream.events.mapping import Mapping


def sentences(files):
    return [batch.items[a:b].to_pylist() for batch in files for a, b in pairwise(batch.offsets.tolist())]


@pytest.fixture
def file(tmp_path):
    def file(content, name="corpus.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return file


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab é語😀\t\x0b\x0c\x1c\x85\xa0\u2028\u3000\r\n", max_size=15), max_size=20), st.booleans())
def test_words_are_those_of_str_split(tmp_path_factory, lines, bom):
    text, path = "\n".join(["first", *lines]), tmp_path_factory.getbasetemp() / "split.txt"
    path.write_bytes(text.encode("utf-8-sig" if bom else "utf-8"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "BLOCK", 17)
        assert sentences(TextFiles(path)) == [line.split() for line in re.split("[\r\n]", text) if line.split()]


@pytest.mark.parametrize(
    ("ending", "pack"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)]
)
def test_files_can_be_read_again_and_placeholders_are_words(file, ending, pack):
    files = TextFiles(file(pack(b"null nan\nNone"), "a.txt" + ending), file("last"))
    assert sentences(files) == sentences(files) == [["null", "nan"], ["None"], ["last"]]
    assert Item2Vec().learn(files).counts() == dict.fromkeys(["null", "nan", "None", "last"], 1)


def test_one_long_line_comes_in_bounded_pieces_of_whole_words(file):
    words = [f"w{n}" for n in range(600_000)]
    pieces = sentences(TextFiles(file(" ".join(words))))
    assert list(chain(*pieces)) == words
    assert 4 <= len(pieces) <= 6


def test_overlong_words_are_skipped_and_counted(file, caplog):
    long = "x" * 513
    files = TextFiles(file(f"a {long} b\n{long}\nb c"))
    assert sentences(files) == [["a", "b"], ["b", "c"]]
    assert [files.summary()[name] for name in ("events", "sessions", "items", "skipped")] == [4, 2, 3, 2]
    assert "skipped 2 words" in caplog.text


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"fine\n" * 300_000 + b"caf\xe9\n", "a.txt", "a.txt: line 300001 is not UTF-8.*--encoding"),
        ("a b".encode("utf-16-le"), "a.txt", "line 1 is not UTF-8"),
        (b" \n\n", "a.txt", "no word"),
        (b"a\n" + b"x" * 3_000_000, "a.txt", "line 2 has no whitespace"),
        (gzip.compress(b"a b c\n" * 1000)[:-12], "a.txt.gz", "a.txt.gz: .*runcated"),
    ],
    ids=["latin-1", "utf-16", "blank", "unsplit", "cut"],
)
def test_bad_files_are_refused(file, content, name, message):
    with pytest.raises(InputError, match=message):
        list(TextFiles(file(content, name)))


def test_another_encoding_can_be_named(file):
    assert sentences(TextFiles(file(b"caf\xe9 noir"), encoding="cp1252")) == [["café", "noir"]]


def test_a_missing_file_is_refused_before_any_is_read(file, tmp_path):
    with pytest.raises(InputError, match="missing"):
        TextFiles(file("a b"), tmp_path / "missing")


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("The cat sat, at last.\nIt purred\nand the item was in session\n", "a.txt", True),
        ("one long line", "a.TXT", True),
        ("a b c d e f g h\n" * 5, "a.txt", True),
        ("The cat sat.\nIt purred\n", "a.dat", False),
        ("session,item\n1,a,b\n2,c,d,e\n", "a.txt", False),
        ("7\t42\t1700000000\n" * 5, "a.txt", False),
        ("7 42 1700000000\n" * 5, "a.txt", False),
        ('{"session": 1, "item": 2}', "a.txt", False),
    ],
)
def test_only_plain_text_needs_no_flag(file, content, name, expected):
    assert is_text(file(content, name), Mapping()) is expected
    assert not is_text(file(content, name), Mapping(item="1"))
