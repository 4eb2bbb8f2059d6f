import errno
import os
import shutil

import numpy as np
import pytest

from w2v_stream import Item2Vec, Snapshot
from w2v_stream.errors import StorageError
from w2v_stream.storage import archive, blocks
from w2v_stream.storage.blocks import DamagedError, Manifest
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.state import Progress


@pytest.fixture
def folder(tmp_path):
    """Saved three times, with 2, 4 and 6 events."""
    model = Item2Vec()
    for _ in range(3):
        model.learn([["a", "b"]]).save(tmp_path / "model")
    return ModelFolder(tmp_path / "model")


def events_in(folder):
    return Item2Vec.load(folder.path).stats().events


def damage(path):
    path.write_bytes(path.read_bytes()[:-1])


def test_a_folder_holds_two_checkpoints_and_a_snapshot(folder):
    names = sorted(path.name for path in folder.path.glob("*.w2v"))
    assert names == ["checkpoint-00000002.w2v", "checkpoint-00000003.w2v", "snapshot.w2v"]
    assert events_in(folder) == Snapshot.from_arrays(folder.snapshots.read()[1]).events == 6


def test_every_changed_byte_and_every_cut_is_noticed(tmp_path):
    path = tmp_path / "small.w2v"
    archive.write(path, "about", {"a": np.arange(3), "b": np.ones((2, 2), np.float32)})
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedError):
                archive.read(path, Manifest[str])


def test_a_damaged_checkpoint_gives_way_to_the_one_before_which_is_kept(folder, caplog):
    damage(folder.checkpoints()[0])
    state = folder.load()
    assert state.model.stats().events == 4
    assert "checkpoint-00000003.w2v is damaged" in caplog.text

    folder.save(state)
    assert [path.name for path in folder.checkpoints()] == ["checkpoint-00000004.w2v", "checkpoint-00000002.w2v"]


def test_no_whole_checkpoint_is_an_error(folder, tmp_path):
    for path in folder.checkpoints():
        damage(path)
    with pytest.raises(StorageError, match="every checkpoint"):
        folder.load()
    with pytest.raises(StorageError, match="holds no model"):
        Item2Vec.load(tmp_path / "missing")


def test_a_newer_format_is_neither_read_nor_passed_over_nor_replaced(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "VERSION", blocks.VERSION + 1)
        folder.write_checkpoint({"any": "shape"}, {})
    with pytest.raises(StorageError, match="upgrade"):
        folder.load()
    with pytest.raises(StorageError, match="upgrade"):
        Item2Vec().learn([["c", "d"]]).save(folder.path)


def test_a_full_disk_loses_nothing(folder, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(StorageError, match="No space left"):
        Item2Vec.load(folder.path).learn([["c", "d"]]).save(folder.path)
    assert events_in(folder) == 6
    assert not list(folder.path.glob("*.partial"))


def test_other_peoples_files_are_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    model = Item2Vec().learn([["a", "b"]])
    with pytest.raises(StorageError, match=r"thesis\.txt"):
        model.save(tmp_path)
    with pytest.raises(StorageError, match="Not a directory"):
        model.save(tmp_path / "thesis.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["years of work"]


def test_a_saved_model_is_replaced_but_not_by_an_empty_one(folder):
    with pytest.raises(StorageError, match="empty"):
        Item2Vec().save(folder.path)
    Item2Vec().learn([["c", "d"]]).save(folder.path)
    assert Item2Vec.load(folder.path).counts() == {"c": 1, "d": 1}


def test_a_learners_model_keeps_its_offsets_and_its_folder(folder):
    state = folder.load()
    state.progress = Progress(offsets={"clicks": {0: 7}})
    folder.save(state)

    Item2Vec.load(folder.path).learn([["c", "d"]]).save(folder.path)
    assert folder.load().progress == state.progress
    with pytest.raises(StorageError, match="learner's own"):
        Item2Vec().learn([["c", "d"]]).save(folder.path)


def test_a_locked_folder_is_read_but_not_written(folder):
    with folder.locked(), pytest.raises(StorageError, match="in use"):
        Item2Vec.load(folder.path).save(folder.path)


def test_a_deleted_folder_is_locked_again_unless_another_model_has_moved_in(folder):
    ours = folder.load().model_id
    with folder.locked():
        shutil.rmtree(folder.path)
        folder.reclaim(ours)
        with pytest.raises(StorageError, match="in use"):
            Item2Vec().learn([["c", "d"]]).save(folder.path)

        shutil.rmtree(folder.path)
        with ModelFolder(folder.path).locked(), pytest.raises(StorageError, match="in use"):
            folder.reclaim(ours)
        Item2Vec().learn([["c", "d"]]).save(folder.path)
        for _ in range(2):
            with pytest.raises(StorageError, match="another model"):
                folder.reclaim(ours)
