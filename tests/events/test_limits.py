"""Input past a stated limit, each in a process that may have 1 GiB and 20 seconds of CPU time."""

import gzip
import os
import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from pathlib import Path
from w2v_stream.errors import InputError
from w2v_stream.events.change_files import read_changes
from w2v_stream.events.files import EventFiles
from w2v_stream.events.mapping import Mapping
from w2v_stream.storage.exchange.files import read_vectors
path = Path(sys.argv[1])
try:
    {"events": lambda: len(EventFiles([path], Mapping())), "items": lambda: read_changes(path, Mapping()),
     "vectors": lambda: read_vectors(path)}[path.name.split(".")[0]]()
except InputError as error:
    print(error)
"""
MIB = 1 << 20
HEADER = b"session,item\n"


def bomb(start):
    """Ten gibibytes in ten megabytes."""
    return gzip.compress(start) + gzip.compress(b"x" * MIB) * 10_240


def long_list(field):
    return b'{%s, "items": [%s1]}' % (field, b"1," * 500_000)


CASES = {
    "events.long-record.jsonl": (lambda: b'{"item": "%s"}' % (b"x" * 50 * MIB), "longer than 1,048,576 bytes"),
    "events.nested.jsonl": (lambda: b"[" * 500_000 + b"]" * 500_000, "nested too deeply"),
    "events.long-value.json": (lambda: b"[%s1]" % (b"[1]," * 9 * MIB), "may have 33,554,432 characters"),
    "events.long-field.jsonl": (lambda: long_list(b'"session": "%s"' % ("😀" * 9000).encode()), "around it"),
    "events.long-number.jsonl": (lambda: long_list(b'"session": %s' % (b"9" * 4000)), "around it"),
    "events.long-id.csv": (lambda: HEADER + b"s,%s\n" % (b"x" * 500_000), "longer than 512 bytes"),
    "events.long-line.csv": (lambda: HEADER + b"x" * 50 * MIB, "longer than 1,048,576 characters"),
    "events.open-quotes.csv": (lambda: HEADER + b'a",,"\n' * 200_000, "a quote is not closed"),
    "events.wide.csv": (lambda: b"session,item%s\n" % (b",x" * 400_000) + b"s,1\n" * 200_000, "2,048 columns"),
    "events.bomb.csv.gz": (lambda: bomb(HEADER), "500 times its size"),
    "items.wide.csv": (lambda: b"id%s\n" % b"".join(b",a%d" % n for n in range(2000)) + b"1\n" * MIB, "129 columns"),
    "vectors.claim.bin": (lambda: b"999999999999 16384\na " + bytes(4 * 16384), "announces 999,999,999,999"),
}


@pytest.mark.parametrize("name", CASES)
def test_what_is_past_a_limit_is_refused_in_little_memory_and_time(tmp_path, name):
    content, message = CASES[name]
    (path := tmp_path / name).write_bytes(content())
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # each thread's stack and buffers count as memory
    child = subprocess.run([sys.executable, "-c", CAPPED, path], env=environment, capture_output=True, text=True)
    path.unlink()
    assert child.returncode == 0, child.stderr
    assert message in child.stdout
