"""A disk that is full, and a state folder that is damaged, gone or someone else's."""

import resource
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.faults.shop import whole_counts
from tests.support import Service, eventually
from w2v_stream import Client, Item2Vec
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore


@contextmanager
def no_file_may_grow(learner, _):
    resource.prlimit(learner.process.pid, resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
    yield "File too large"
    resource.prlimit(learner.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@contextmanager
def filled(learner, disk):
    with learner.frozen(), suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))
    yield "No space left on device"
    (disk / "ballast").unlink()


@pytest.mark.parametrize("full", [no_file_may_grow, pytest.param(filled, marks=pytest.mark.faults)])
def test_a_full_disk_loses_nothing(full, shop, variables, redis, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"', disk]
    variables |= {"folder": disk / "model", "kafka_dead_letter_file": disk / "dead.jsonl", "redis_url": redis.url}
    shop.sell(100)
    with Service(["learn"], tmp_path / "log", variables, mounting * (full is filled)) as learner:
        disk = Path(f"/proc/{learner.process.pid}/root{disk}")  # as the learner sees it

        def is_saved():
            with Client(disk / "model") as reader:
                shop.await_in(reader)
            eventually(lambda: Item2Vec.load(disk / "model").counts() == shop.counts)

        learner.reach("events_total", shop.events)
        is_saved()
        saved = shop.counts.copy()
        with full(learner, disk) as cause, Client(redis.url) as reader:
            shop.sell(100)
            learner.complain(f"Checkpointing fails: {cause}")
            learner.complain(f"Publishing to folder fails: {cause}")
            shop.garble(*[b"x" * 100_000] * 4)
            learner.complain(f"Writing dead letters fails: {cause}")
            shop.await_in(reader)
            learner.reach("dead_letters_waiting", 4)
            assert [learner.metric(f"{what}_up") for what in ("checkpoint", "dead_letters")] == [0, 0]
            eventually(lambda: "Checkpointing fails" in str(RedisStore(redis.url, "default").read_report().problems))
            with Client(disk / "model") as of_folder:
                assert Item2Vec.load(disk / "model").counts() == whole_counts(of_folder) == saved
        learner.recover()
        is_saved()
        assert len((disk / "dead.jsonl").read_bytes().splitlines()) == 4


def test_a_state_folder_that_is_deleted_comes_back_or_harms_nothing(learn, shop, redis, folder):
    shop.sell(100)
    learner = learn(redis_url=redis.url)
    learner.reach("events_total", shop.events)
    with learner.frozen():
        shutil.rmtree(folder)
    eventually(lambda: ModelFolder(folder).checkpoints() and Item2Vec.load(folder).counts() == shop.counts)
    learner.recover()
    assert learner.stop() == 0

    shutil.rmtree(folder)
    head = RedisStore(redis.url, "default").head()
    assert "another learner's model" in learn(redis_url=redis.url).failure()
    assert RedisStore(redis.url, "default").head() == head


@pytest.mark.faults
def test_a_damaged_checkpoint_is_made_up_for_from_kafka(learn, shop, folder):
    learner = learn()
    for _ in range(2):
        shop.sell(100)
        learner.reach("events_total", shop.events)
        eventually(lambda: Item2Vec.load(folder).counts() == shop.counts)
    learner.process.kill()
    learner.process.wait()
    newest = ModelFolder(folder).checkpoints()[0]
    newest.write_bytes(newest.read_bytes()[:-1])

    assert "dim" in learn(model_dim=32).failure()
    learner = learn()
    learner.reach("events_total", shop.events)
    assert "looking for an older checkpoint" in learner.output()
    assert learner.stop() == 0
    assert Item2Vec.load(folder).counts() == shop.counts


@pytest.mark.faults
@pytest.mark.parametrize("command", [["train", "--out"], ["learn", "--folder"]])
def test_a_folder_of_other_files_is_left_as_it_is(start, tmp_path, command):
    (log := tmp_path / "log.csv").write_text("session_id,item_id\ns,a\ns,b\n")
    assert "holds other files" in start(command[0], log, command[1], tmp_path).failure()
    assert list(tmp_path.iterdir()) == [log]


@pytest.mark.faults
def test_a_standby_takes_over_the_folder_and_the_port(learn, shop, folder):
    shop.sell(100)
    first = learn()
    first.reach("events_total", shop.events)
    standby = learn(learner_metrics_port=first.port)
    standby.port = first.port
    eventually(lambda: standby.check() or "standby" in standby.output())
    assert first.stop() == 0
    shop.sell(100)
    standby.reach("events_total", shop.events)
