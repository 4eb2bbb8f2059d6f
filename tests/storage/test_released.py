"""Model folders as released versions wrote them. Every later version must open them: add archives, and change none.

Each archive has a folder for each kind of model, with the answers that it gave in `answers.json`.
"""

import json
import shutil
from pathlib import Path

import pytest

from w2v_stream import Item2Vec
from w2v_stream.cli.options import read_snapshot


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("released/*.zip")), ids=lambda path: path.stem)
@pytest.mark.parametrize("kind", ["recommender", "negative", "hierarchical"])
def test_a_released_folder_answers_as_it_did_and_learns_on(archive, kind, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    answers, model = json.loads((tmp_path / "answers.json").read_text())[kind], Item2Vec.load(tmp_path / kind)
    assert model.counts() == answers["counts"]
    for snapshot in (read_snapshot(tmp_path / kind), model.snapshot()):
        assert dict(snapshot.similar("L0", 5)) == pytest.approx(answers["similar"], abs=1e-4)
        assert dict(snapshot.recommend(["L0", "L2"], 5)) == pytest.approx(answers["recommend"], abs=1e-3)
        assert snapshot.attributes(["L0", "L1"]) == answers["attributes"]

    counts = model.learn([["L0", "L3"]] * 5).counts()
    assert counts["L0"] == answers["counts"]["L0"] + 5
    assert "L3" not in counts  # it was removed
