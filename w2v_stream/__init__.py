"""A streaming item2vec recommender."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from w2v_stream.evaluation.words import evaluate_analogies, evaluate_similarities
    from w2v_stream.events.corpus import TextFiles
    from w2v_stream.events.graphs.walks import Walks
    from w2v_stream.item2vec import Item2Vec
    from w2v_stream.retrieval.snapshot import Snapshot
    from w2v_stream.runtime.client import Client
    from w2v_stream.storage.exchange.files import read_vectors

__all__ = [
    "Client",
    "Item2Vec",
    "Snapshot",
    "TextFiles",
    "Walks",
    "evaluate_analogies",
    "evaluate_similarities",
    "read_vectors",
]

# Imported on first use, so that a command that needs no model does not wait for Numba.
_MODULES = {
    "Client": "w2v_stream.runtime.client",
    "Item2Vec": "w2v_stream.item2vec",
    "Snapshot": "w2v_stream.retrieval.snapshot",
    "TextFiles": "w2v_stream.events.corpus",
    "Walks": "w2v_stream.events.graphs.walks",
    "evaluate_analogies": "w2v_stream.evaluation.words",
    "evaluate_similarities": "w2v_stream.evaluation.words",
    "read_vectors": "w2v_stream.storage.exchange.files",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
