import pytest

from w2v_stream import Item2Vec
from w2v_stream.runtime.publisher import ForeignModelError, Publisher
from w2v_stream.storage.snapshots import FolderStore


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


@pytest.fixture
def snapshot():
    return Item2Vec().learn([["a", "b"]]).snapshot


def test_only_a_change_or_a_loss_is_published(store, snapshot, tmp_path):
    publisher, counts = Publisher(store, "ours"), []
    for events in (2, 2, 3):
        publisher.refresh(events, snapshot)
        counts.append(publisher.publishes)
    (tmp_path / "snapshot.w2v").write_text("damaged")
    publisher.refresh(3, snapshot)
    assert [*counts, publisher.publishes] == [1, 1, 2, 3]


def test_an_empty_model_replaces_nothing_even_if_told_to_take_over(store, snapshot):
    Publisher(store, "theirs").refresh(2, snapshot)
    Publisher(store, "ours", take_over=True).refresh(2, Item2Vec(min_count=5).learn([["a", "b"]]).snapshot)
    assert store.head().model_id == "theirs"


def test_two_that_take_over_do_not_take_turns(store, snapshot):
    first, second = (Publisher(store, name, take_over=True) for name in ("first", "second"))
    first.refresh(2, snapshot)
    second.refresh(2, snapshot)
    with pytest.raises(ForeignModelError):
        first.refresh(3, snapshot)
    assert store.head().model_id == "second"
