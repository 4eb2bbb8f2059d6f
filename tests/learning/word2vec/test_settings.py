import json

import pytest

from w2v_stream import Item2Vec
from w2v_stream.cli import main
from w2v_stream.errors import InputError
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.runtime.settings import load_settings


def test_the_preset_has_gensims_defaults_and_given_values_win():
    expected = {"dim": 100, "window": 5, "negatives": 5, "min_count": 5, "sample": 1e-3, "epochs": 5}
    assert ModelSettings(preset="word2vec").model_dump(include=set(expected)) == expected
    assert ModelSettings(preset="word2vec", min_count=1).min_count == 1


def test_only_what_the_recommender_cannot_do_implies_the_preset():
    assert ModelSettings(architecture="cbow").preset == ModelSettings(objective="softmax").preset == "word2vec"
    assert ModelSettings(architecture="skipgram", objective="negative").preset == "recommender"


def test_a_file_variables_and_flags_are_joined_before_defaults_are_chosen(tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text('[model]\npreset = "word2vec"\ndim = 32\n')
    (log := tmp_path / "log.jsonl").write_text(json.dumps({"session_id": "s", "item_id": "a"}))
    monkeypatch.setenv("W2V_MODEL_OBJECTIVE", "hierarchical")
    assert load_settings(config).model.model_fields_set == {"preset", "dim", "objective"}

    main(["train", str(log), "--out", str(tmp_path / "model"), "--config", str(config), "--epochs", "2"])

    expected = ModelSettings(preset="word2vec", dim=32, objective="hierarchical", epochs=2)
    assert Item2Vec.load(tmp_path / "model").settings.model_dump() == expected.model_dump()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"objective": "hierarchical", "negatives": 5}, "negatives"),
        ({"objective": "softmax", "noise_exponent": 0.5}, "noise_exponent"),
        ({"preset": "word2vec", "negatives": 0}, "negatives"),
        ({"preset": "word2vec", "predict_every": 7}, "predict_every"),
        ({"preset": "recommender", "architecture": "cbow"}, "architecture"),
        ({"epochs": 3}, "epochs"),
        ({"sample": 0.001}, "sample"),
    ],
)
def test_a_combination_without_meaning_is_refused_by_name(options, name):
    with pytest.raises(InputError, match=f"bad setting '{name}'"):
        Item2Vec(**options)


@pytest.mark.parametrize(
    ("name", "value"), [("preset", "recommender"), ("architecture", "cbow"), ("objective", "softmax"), ("dim", 8)]
)
def test_a_stored_model_keeps_its_variant(name, value, tmp_path):
    Item2Vec(preset="word2vec", dim=32).learn([["a", "b"] * 5]).save(tmp_path)
    with pytest.raises(InputError, match=f"{name} is {value!r}, but the stored model"):
        Item2Vec.load(tmp_path, **{name: value})
