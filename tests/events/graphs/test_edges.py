import gzip

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from w2v_stream.errors import InputError
from w2v_stream.events import text
from w2v_stream.events.graphs.edges import read_edges
from w2v_stream.events.graphs.settings import GraphSettings
from w2v_stream.events.mapping import Mapping

PLAIN = [("1", "02"), ("02", "3")]
WEIGHTED = [("1", "02", 0.5), ("02", "3", 2)]


def edges_of(source, /, **settings):
    edges = read_edges(source, GraphSettings(**settings), Mapping())
    columns = [edges.ids.take(ends).to_pylist() for ends in (edges.sources, edges.targets)]
    return list(zip(*columns, *([] if edges.weights is None else [edges.weights]), strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (tmp_path / "edges").write_bytes(content.encode())
        return edges_of(tmp_path / "edges", **settings)

    return read


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 02\n02 3", PLAIN),
        ("  1   02 \n\n02\t3\n", PLAIN),
        ("# Directed graph, of things\n#FromNodeId\tToNodeId\n1\t02\n# more\n02\t3\n", PLAIN),
        ("% sym unweighted\n1 02\n02 3\n", PLAIN),
        ('\ufeff"Source","Target"\r\n"1","02"\r\n02, 3\r\n,\r\n', PLAIN),
        ("target,source\n02,1\ntarget,source\n3,02\n", PLAIN),
        ("paper cites\n1 02\n02 3\n", PLAIN),
        (",a,b\n0,1,02\n1,02,3\n", PLAIN),
        ("My graph\n\nfrom;to;kind\n1;02;x\n02;3;y\n", PLAIN),
        ("1 02 .5\n02 3 2e0\n", WEIGHTED),
        ("1;02;0,5\n02;3;2\n", WEIGHTED),
        ("Id,Weight,Source,Target\n7,0.5,1,02\n8,2,02,3\n", WEIGHTED),
        ("1 02 {'weight': 0.5}\n02 3 {'kind': 'x', 'weight': np.int64(2)}\n", WEIGHTED),
        ("1 02 {}\n02 3 {}\n", [("1", "02", 1), ("02", "3", 1)]),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n%note\n3 3 2\n1 02\n02 3\n", PLAIN),
        ("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 02 0.5\n02 3 2\n", WEIGHTED),
        (f"{1:.18e} {20:.18e}\n{20:.18e} {0:.18e}\n", [("1", "20"), ("20", "0")]),
        ("u v\nv w\n", [("u", "v"), ("v", "w")]),
        ("root 1\n1 2\n", [("root", "1"), ("1", "2")]),
        ("ann 1\nbob 2\n", [("ann", "1"), ("bob", "2")]),
        ("1,2.0\n2,3.0\n", [("1", "2"), ("2", "3")]),
        ("# tags\n#a,#b\nc,#a\n", [("#a", "#b"), ("c", "#a")]),
        ("New York\tParis, TX\nSão Paulo\tNew York\n", [("New York", "Paris, TX"), ("São Paulo", "New York")]),
    ],
)
def test_lists_as_people_have_them(read, content, expected):
    assert read(content) == expected


def test_columns_go_by_name_or_number(read):
    assert read("n,b,a\n0.5,02,1\n2,3,02\n", source="a", target="B", weight="n") == WEIGHTED
    assert read("1 02 0.5 1700000000\n02 3 2 1700000001\n", weight=3) == WEIGHTED
    assert read("1 02 -1\n02 3 x\n", weight="") == PLAIN
    assert read("a,b,weight\n1,02,5\n02,3,6\n", weight="") == PLAIN


def test_flags_settle_whether_a_first_line_is_a_header(read):
    assert read("a,b\nc,d\n", source="a", target="b") == [("c", "d")]
    assert read("a,b\nc,d\n", source=1, target=2) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# c\n1 2\n3\n4 5\n", "line 3: the edge has no target"),
        ("3\n1 2\n4 5\n", "line 1: the edge has no target"),
        ("1 2\n\n3 4 5\n", "line 3: 3 cells for 2 columns"),
        ("1 2 1\n3 4\n", "line 2: the weight ''"),
        *(
            (f"a b 1\nb c {weight}\n", f"line 2: the weight '{weight}'")
            for weight in ("-1", "NaN", "inf", "1e999", "x")
        ),
        ("a b NaN\nb c 1\n", "line 1: the weight 'NaN'"),
        ("a;b;2\nb;c;1,234\n", "line 2: the comma of '1,234'"),
        ("a,b\nb,NULL\n", "line 2: the target 'NULL' means"),
        (f"a b\n{'x' * 600} b\n", "line 2: the source is longer"),
        ("a b x\nb c 1\n", "line 1: the weight 'x'"),
        ("a b\nb c 1\nc d 2\n", "line 1: the weight ''"),
        ("a,b\n#c,d\n", "line 2: put a space after"),
        ('{"source": 1, "target": 2}\n', "not JSON"),
        ("a b 0\n", "every weight is 0"),
        ("1 2 1700000000\n", "may hold times"),
        ("1 2 3 4\n", "there are 4 columns"),
        ("a,b,c,d\n1,2,3,4\n", "with --source and --target"),
        ("id,buyer,seller\n1,10,11\n2,11,12\n", "with --source and --target"),
        ("user,item\nu1,i1\nu2,i1\n", "'user', 'item', may be a header"),
        ("Gene A\tGene B\nx\ty\nGene A\tGene B\ny\tz\n", "may be a header"),
        ("source,target\n", "there is no edge"),
        ("# nothing\n", "no edge found"),
        ("a\0 \0b\0", "--encoding"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_lines_are_numbered_across_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    lines = "".join(f"{n} {n + 1}\n# note\n" for n in range(100))
    assert read(lines) == [(str(n), str(n + 1)) for n in range(100)]
    with pytest.raises(InputError, match="line 201:"):
        read(lines + "7\n")


def test_packed_files_tables_and_tuples(tmp_path):
    columns = {"weight": [0.5, 2], "src": ["1", "02"], "dst": ["02", "3"]}
    (tmp_path / "edges.txt.gz").write_bytes(gzip.compress(b"1 02 0.5\n02 3 2\n"))
    pq.write_table(pa.table(columns), tmp_path / "edges.parquet")
    for source in (*tmp_path.iterdir(), pl.DataFrame(columns), pd.DataFrame(columns), iter(WEIGHTED)):
        assert edges_of(source) == WEIGHTED
    with pytest.raises(InputError, match="row 2: the weight ''"):
        edges_of(pa.table(columns | {"weight": [1, None]}))
    for edges in ([(1, 2), (1, 2, 3)], [(1, 2), "ab"]):
        with pytest.raises(InputError, match="row 2: edges must"):
            edges_of(edges)
