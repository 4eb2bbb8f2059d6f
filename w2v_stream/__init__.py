"""A streaming item2vec recommender."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from w2v_stream.item2vec import Item2Vec
    from w2v_stream.retrieval.snapshot import Snapshot

__all__ = ["Item2Vec", "Snapshot"]

# Imported on first use, so that a command that needs no model does not wait for Numba.
_MODULES = {"Item2Vec": "w2v_stream.item2vec", "Snapshot": "w2v_stream.retrieval.snapshot"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
