import gzip
import pickle
import resource
import signal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from w2v_stream import read_vectors
from w2v_stream.errors import InputError, StorageError
from w2v_stream.native.arrow import strings
from w2v_stream.storage.exchange.files import write_vectors
from w2v_stream.storage.exchange.vectors import Vectors

IDS = ["the", "042", "null", "é語😀", '"', "no\xa0break", "#", *map(str, range(4000))]
MATRIX = np.random.default_rng(0).normal(size=(len(IDS), 100)).astype(np.float32)  # more than a block in each format
VECTORS = Vectors(strings(IDS), MATRIX, np.arange(len(IDS), 0, -1))
ONE, NAN = np.float32([1, 2]).tobytes(), np.float32([1, np.nan]).tobytes()


def assert_holds(vectors, ids, matrix):
    assert vectors.ids.to_pylist() == ids
    np.testing.assert_array_equal(vectors.matrix, np.float32(matrix))


def read_projector(path):
    labels = path.with_suffix(".metadata.tsv").read_bytes().decode().split("\n")[:-1]
    return Vectors(strings(labels), np.loadtxt(path, np.float32, delimiter="\t", ndmin=2))


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.vec.gz", "v.bin.bz2"])
def test_gensim_loads_ours_and_we_load_gensims(tmp_path, name):
    binary = ".bin" in name
    write_vectors(VECTORS, tmp_path / name)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / name, binary=binary)
    assert_holds(VECTORS, theirs.index_to_key, theirs.vectors)
    theirs.save_word2vec_format(tmp_path / "any name", binary=binary)
    for path in (tmp_path / name, tmp_path / "any name"):
        assert_holds(read_vectors(path), IDS, MATRIX)
        assert_holds(read_vectors(path, limit=3), IDS[:3], MATRIX[:3])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.text(min_size=1, max_size=4), min_size=1, max_size=3, unique=True),
    arrays(np.float32, (3, 3), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)),
    st.integers(1, 3),
    st.sampled_from([".txt", ".bin", ".parquet", ".tsv"]),
)
def test_an_id_survives_or_is_refused_by_name(tmp_path_factory, ids, numbers, dim, ending):
    path, matrix = tmp_path_factory.mktemp("ids") / f"v{ending}", numbers[: len(ids), :dim]
    try:
        write_vectors(Vectors(strings(ids), matrix), path)
    except InputError as error:
        refusal = str(error)
    else:
        assert_holds((read_projector if ending == ".tsv" else read_vectors)(path), ids, matrix)
        return
    assert ending != ".parquet"
    assert any(repr(id_) in refusal for id_ in ids)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(("name", "id_"), [("v.txt", "new york"), ("v.bin", "\nx"), ("v.tsv", "a\tb"), ("v.tsv", " ")])
def test_separators_in_ids_are_refused(tmp_path, name, id_):
    with pytest.raises(InputError, match="cannot export the id"):
        write_vectors(Vectors(strings(["fine", id_]), MATRIX[:2]), tmp_path / name)


def test_parquet_keeps_counts_and_may_pass_through_other_tools(tmp_path):
    write_vectors(VECTORS, tmp_path / "v.parquet")
    frame = pl.read_parquet(tmp_path / "v.parquet")
    frame.reverse().cast({"vector": pl.List(pl.Float64)}).write_parquet(tmp_path / "again")
    assert_holds(again := read_vectors(tmp_path / "again"), IDS, MATRIX)
    np.testing.assert_array_equal(again.counts, VECTORS.counts)


@pytest.mark.parametrize(
    "content",
    [
        b"a 1 2\nb -0.5 4e0",  # GloVe
        b"2 2\na 1 2 \nb -0.5 4 \n",  # fastText
        b"\xef\xbb\xbf2 2\r\na\t1\t2\r\n\r\nb  -0.5 +4\r\n\r\n",
        b"3 2\na 1 2\nb -0.5 4\na 0 0\n",
    ],
)
def test_text_as_other_tools_write_it(tmp_path, content):
    (tmp_path / "v.gz").write_bytes(gzip.compress(content))
    assert_holds(read_vectors(tmp_path / "v.gz"), ["a", "b"], [[1, 2], [-0.5, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no whole vector"),
        (b"3 2\na 1 2\nb 3 4\n", "announces 3 vectors, but the file holds 2"),
        (b"1 2\na 1 2\nb 3 4\n", "announces 1 vectors, but the file holds 2"),
        (b"999999999999 2\na 1 2\n", "announces 999,999,999,999"),
        (b"1 999999999\na 1 2\n", "line 1: a vector may have"),
        (b"2 2\na 1 2\n\nb 3", "line 4: expected an id and 2 numbers, but 1 values follow 'b'"),
        (b"2 2\nnew york 1 2\nb 3 4\n", "line 2: expected an id and 2 numbers"),
        (b"a 1 2\nb 3 4,5\n", "line 2: .*'4,5'"),
        (b"a 1 2\nb 3 1e99\n", "line 2: .*not finite"),
        (b"a 1 2\ncaf\xe9 3 4\n", "line 2 is not UTF-8"),
        (b"2 2\na " + ONE + b"b " + ONE[:-1], "vector 2 is cut short"),
        (b"2 2\na " + ONE + b"b " + NAN, "vector 2 .*not finite"),
        (b"2 2\na " + ONE + b"\xe9 " + ONE, "vector 2 .*not UTF-8"),
        (pickle.dumps({}), "save_word2vec_format"),
        (b"PAR1 and no more", "bad: .*Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "bad")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item_id": ["a", "b"], "vector": [[1.0], [1.0, 2.0]]}, "row 2 has no vector"),
        ({"item_id": ["a", "b"], "vector": [[1.0], [None]]}, "row 2 has a number that is missing"),
        ({"item_id": ["a", None], "vector": [[1.0], [2.0]]}, "row 2 has no id"),
        ({"item_id": ["a"], "session_id": ["1"]}, "named vector"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "bad")
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "bad")


@pytest.mark.parametrize("name", ["v.txt", "v.bin.gz", "v.parquet", "v.tsv"])
def test_a_failed_export_leaves_the_last_one(tmp_path, name):
    write_vectors(VECTORS.take(np.arange(2)), tmp_path / name)
    before, limits = {path: path.read_bytes() for path in tmp_path.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"cannot write .*too large"):
            write_vectors(VECTORS, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_models_own_files_are_never_written(tmp_path):
    (tmp_path / "snapshot.w2v").write_text("precious")
    (tmp_path / "link.txt").symlink_to(tmp_path / "snapshot.w2v")
    for name in ("snapshot.w2v", "link.txt", "checkpoint-00000009.w2v", "w2v.lock"):
        with pytest.raises(InputError, match="model's own"):
            write_vectors(VECTORS, tmp_path / name, "text")
    assert (tmp_path / "snapshot.w2v").read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "message"), [("v", "name the format"), ("v.txt.xz", "compress"), ("v.tsv.gz", "compress")]
)
def test_a_name_that_would_mislead_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_vectors(VECTORS, tmp_path / name)
