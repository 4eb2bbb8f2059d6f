import threading

import numpy as np
import pytest

from w2v_stream import Item2Vec
from w2v_stream.errors import StorageError
from w2v_stream.events.mapping import Mapping
from w2v_stream.runtime.checkpointer import Checkpointer
from w2v_stream.runtime.feeds import FileFeed
from w2v_stream.storage.folder import ModelFolder


@pytest.fixture
def folder(tmp_path):
    Item2Vec().learn([["a", "b"]]).save(tmp_path)
    return ModelFolder(tmp_path)


def refuses(folder, state, feed, words):
    before = folder.checkpoints()
    with pytest.raises(StorageError, match=words):
        Checkpointer(folder, state, threading.Lock(), feed, 1, None).write()
    assert folder.checkpoints() == before


def test_numbers_that_are_not_finite_are_never_saved(folder):
    state = folder.load()
    state.model.arrays()["embedding.vectors"][0, 0] = np.inf
    refuses(folder, state, FileFeed([], Mapping(), state.progress), "not finite")


def test_no_checkpoint_passes_what_the_feed_has_not_made_safe(folder):
    lock_is_held = iter([False, True])

    class FailingLate(FileFeed):
        def flush(self):
            if next(lock_is_held):
                raise StorageError("a letter that came meanwhile")

    state = folder.load()
    refuses(folder, state, FailingLate([], Mapping(), state.progress), "meanwhile")
