"""A search that coverage guides, with atheris installed: `python -m tests.fuzz records -max_total_time=60`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["w2v_stream"]):
    from tests.fuzz.parsers import PARSERS, run

_, name, *options = sys.argv
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(PARSERS[name][1]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([name, corpus, *options], partial(run, name))
    atheris.Fuzz()
