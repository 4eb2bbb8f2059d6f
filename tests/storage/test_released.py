"""Models as released versions stored them. Every later version must open them: add archives, and change none.

Each archive has a folder for each kind of model and the content of a Redis, with the answers that they gave in
`answers.json`. make_released.py writes one.
"""

import json
import shutil
from pathlib import Path

import pytest

from w2v_stream import Client, Item2Vec
from w2v_stream.cli.options import read_snapshot

pytestmark = pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("released/*.zip")), ids=lambda path: path.stem
)


def check(snapshot, answers):
    assert dict(snapshot.similar("L0", 5)) == pytest.approx(answers["similar"], abs=1e-4)
    assert dict(snapshot.recommend(["L0", "L2"], 5)) == pytest.approx(answers["recommend"], abs=1e-3)
    assert snapshot.attributes(["L0", "L1"]) == answers["attributes"]


def test_a_released_base_and_its_deltas_answer_as_they_did(archive, redis, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    answers, stored = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("answers", "redis"))
    redis.client.mset({key: bytes.fromhex(value) for key, value in stored["strings"].items()})
    for name, fields in stored["deltas"].items():
        redis.client.xadd("w2v:default:deltas", {field: bytes.fromhex(value) for field, value in fields.items()}, name)
    with Client(redis.url) as client:
        assert f"{client.generation}-0" == max(stored["deltas"])
        assert dict(zip(client.ids, client.counts, strict=True)) == answers["redis"]["counts"]
        check(client, answers["redis"])


@pytest.mark.parametrize("kind", ["recommender", "negative", "hierarchical"])
def test_a_released_folder_answers_as_it_did_and_learns_on(archive, kind, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    answers, model = json.loads((tmp_path / "answers.json").read_text())[kind], Item2Vec.load(tmp_path / kind)
    assert model.counts() == answers["counts"]
    for snapshot in (read_snapshot(tmp_path / kind), model.snapshot()):
        check(snapshot, answers)

    counts = model.learn([["L0", "L3"]] * 5).counts()
    assert counts["L0"] == answers["counts"]["L0"] + 5
    assert "L3" not in counts  # it was removed
