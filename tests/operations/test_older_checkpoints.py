import errno
import os

import numpy as np
import pytest

from w2v_stream.errors import StorageError
from w2v_stream.runtime.settings import LearnerSettings
from w2v_stream.storage.checkpoints import Checkpoint, aged, listed
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.orders import change_orders
from w2v_stream.storage.state import About, Progress

PERIODS = LearnerSettings().keep_minutes


def about(events, minute):
    return About("model", events, {}, Progress(topics=["events"]), 60 * minute)


def write(folder, *minutes):
    for minute in minutes:
        folder.write_checkpoint(about(minute, minute), {"data": np.zeros(3)})
    return [checkpoint.about.events for checkpoint in listed(folder.path)]


def test_few_are_kept_and_one_is_of_each_age_even_after_a_pause():
    kept, pause = [], 3000
    for minute in range(2 * pause):
        kept = [Checkpoint(minute, minute, about(min(minute, pause), minute)), *kept]
        kept[2:] = [each for each in kept[2:] if each.path in aged(kept, PERIODS)]
        assert len(kept) <= 2 + 2 * len(PERIODS)
        ages = [min(minute, pause) - each.about.events for each in kept]
        for period in PERIODS:
            assert minute < period or any(period - 10 <= age <= 2 * period for age in ages)


def test_a_full_disk_drops_the_oldest_that_nothing_needs(tmp_path, monkeypatch):
    folder, fsync = ModelFolder(tmp_path, PERIODS), os.fsync
    assert write(folder, 0, 60, 360, 420, 421, 422) == [422, 421, 420, 360, 0]
    change_orders(tmp_path, pinned=1)

    def with_room_for(count):
        def sync(descriptor):
            if len(list(tmp_path.glob("checkpoint-*"))) > count:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", sync)

    with_room_for(5)
    assert write(folder, 423) == [423, 422, 420, 0]
    with_room_for(3)
    with pytest.raises(StorageError, match="No space"):
        write(folder, 424)
    assert write(folder) == [423, 422, 0]


def test_only_a_learner_drops_a_learners_checkpoints(tmp_path):
    write(ModelFolder(tmp_path, PERIODS), 0, 1, 2)
    assert write(ModelFolder(tmp_path), 3) == [3, 2, 1, 0]
    assert write(ModelFolder(tmp_path, []), 4) == [4, 3]
