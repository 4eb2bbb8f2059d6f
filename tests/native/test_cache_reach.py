"""A cached kernel is compiled anew when its own file changes, or one in the digest. It must use nothing else."""

import ast
from pathlib import Path

from w2v_stream.native import jit

PACKAGE = Path(jit.__file__).parent.parent


def names_beyond_the_digest(tree):
    for node in ast.walk(tree):
        is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("w2v_stream.")
        if is_ours and PACKAGE.parent / f"{node.module.replace('.', '/')}.py" not in jit._SOURCES:
            yield from (alias.asname or alias.name for alias in node.names)


def test_kernels_of_graphs_and_evaluation_use_only_what_their_cache_watches():
    checked = set()
    for path in [*PACKAGE.glob("evaluation/**/*.py"), *PACKAGE.glob("events/graphs/*.py")]:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        unwatched = set(names_beyond_the_digest(tree))
        for function in tree.body:
            if {"kernel", "piece"} & set(map(ast.unparse, getattr(function, "decorator_list", ()))):
                used = {node.id for line in function.body for node in ast.walk(line) if isinstance(node, ast.Name)}
                assert not used & unwatched, f"{path.name}: {function.name}"
                checked.add(function.name)
    assert {"walks_from", "descend", "_count_rules"} <= checked
