"""The disk cache, tried on a copy of the package in processes of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import w2v_stream

PROGRAM = """
from w2v_stream.native import hashing
from w2v_stream.learning.alias import alias_table, draws
import numpy as np
print(draws(alias_table(np.ones(1000, np.float32)), 1, 0, 3).sum(), sum(draws.stats.cache_hits.values()))
"""
MODEL = """
import zlib
from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace
arrays = Item2Vec().learn(Marketplace().events(30_000)).snapshot().arrays()
print(*(zlib.crc32(array.tobytes()) for array in arrays.values()))
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(w2v_stream.__file__).parent, tmp_path / "w2v_stream", ignore=ignored)


def run(package, program=PROGRAM, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_kernels_are_cached_until_a_callee_in_another_file_changes(package):
    result, hits = run(package)
    assert (hits, run(package)) == ("0", [result, "1"])

    callee = package / "native" / "hashing.py"
    callee.write_text(callee.read_text().replace("np.uint64(30)", "np.uint64(29)"))
    changed, hits = run(package)
    assert changed != result
    assert hits == "0"


def test_kernels_run_where_no_cache_can_be_written(package):
    for part in ("native", "learning", "retrieval"):
        (package / part / "__pycache__").touch()  # a file in the folder's way stops root too
    assert run(package, HOME=os.devnull, XDG_CACHE_HOME=os.devnull)[1] == "0"


def test_a_model_has_the_same_bits_compiled_or_cached_and_whatever_pythons_hash_seed(package):
    assert run(package, MODEL, PYTHONHASHSEED="1") == run(package, MODEL, PYTHONHASHSEED="2")
