import sys
import tomllib

import numpy as np
import pytest

from w2v_stream.errors import InputError
from w2v_stream.evaluation import tuning
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.learning.settings import ModelSettings

START = ModelSettings(session_gap_minutes=45)


def tuned_with(monkeypatch, log, early_gain, late_gain):
    """Tune against known scores: `window=2` has these gains in the two parts of the log, and all else is noise."""

    def ndcg(log, plan, model):
        noise = np.random.default_rng([model.dim, model.window, model.negatives]).uniform(0, 0.5, len(plan.cases))
        return noise + (model.window == 2) * np.where(plan.cases < 0.7 * len(log), early_gain, late_gain)

    monkeypatch.setattr(tuning, "_ndcg", ndcg)
    result = tuning.tune(log, START, ReplaySettings(), seconds=60)
    assert result.winner["window"] == 2
    return result, ModelSettings(**tomllib.loads(result.config)["model"])


def test_a_gain_that_lasts_is_taken(monkeypatch, log_of, stays):
    result, config = tuned_with(monkeypatch, log_of(stays), 0.1, 0.05)
    assert result.improved
    assert result.gain.value == pytest.approx(0.05, abs=0.01)
    assert config == START.model_copy(update=result.winner)


def test_a_gain_only_where_it_was_searched_for_is_not(monkeypatch, log_of, stays):
    result, config = tuned_with(monkeypatch, log_of(stays), 0.1, 0)
    assert not result.improved
    assert config == START


def test_without_optuna_the_error_names_the_extra(monkeypatch, log_of, stays):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r"\[tune\]"):
        tuning.tune(log_of(stays), START, ReplaySettings(), seconds=1)
