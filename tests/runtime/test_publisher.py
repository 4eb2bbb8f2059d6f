import numpy as np
import pytest

from tests.runtime.publishing import Side
from w2v_stream.errors import StorageError
from w2v_stream.learning.model import Model
from w2v_stream.runtime.publisher import ForeignModelError
from w2v_stream.storage.redis_store import RedisStore
from w2v_stream.storage.snapshots import FolderStore


@pytest.fixture(params=["folder", "redis"])
def store(request, tmp_path):
    return FolderStore(tmp_path) if request.param == "folder" else RedisStore(request.getfixturevalue("redis").url, "x")


@pytest.fixture(params=[False, True], ids=["copied", "forked"], autouse=True)
def _forks(request, monkeypatch):
    monkeypatch.setattr(Model, "is_large", request.param)


def test_only_a_change_or_a_loss_is_published(store, tmp_path, request):
    ours = Side(store, "ours")
    assert [ours.publish(["a", "b"]), ours.publish(), ours.publish(["c"]), ours.publish()] == [1, 1, 2, 2]
    if isinstance(store, FolderStore):
        (tmp_path / "snapshot.w2v").write_text("damaged")
    else:
        request.getfixturevalue("redis").client.delete("w2v:x:deltas")
    assert ours.publish() == 3
    assert len(store.read()[1]["vectors"]) == 3


def test_an_empty_model_replaces_nothing_even_if_told_to_take_over(store):
    Side(store, "theirs").publish(["a", "b"])
    ours = Side(store, "ours", take_over=True, min_count=2)
    ours.publish(["a", "b"])
    assert store.head().model_id == "theirs"
    ours.publish(["a", "b"])
    assert store.head().model_id == "ours"


def test_two_that_take_over_do_not_take_turns(store):
    first, second = (Side(store, name, take_over=True) for name in ("first", "second"))
    first.publish(["a", "b"])
    second.publish(["a", "b"])
    with pytest.raises(ForeignModelError):
        first.publish(["c"])
    assert store.head().model_id == "second"


@pytest.mark.parametrize("name", ["embedding.vectors", "predictions.matrices"])
def test_numbers_that_are_not_finite_are_never_published(store, name):
    ours = Side(store, "ours")
    ours.publish(["a", "b"])
    head = store.head()
    ours.model.arrays()[name][..., 0] = np.nan
    for _ in range(2):
        with pytest.raises(StorageError, match="not finite"):
            ours.publish(["c"])
    assert store.head() == head
