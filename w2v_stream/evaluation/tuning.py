"""A search for better model settings, and a check of the winner on events that the search never saw."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from w2v_stream.errors import InputError
from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.metrics import Estimate, case_scores, mean
from w2v_stream.evaluation.plan import Plan, plan_replay
from w2v_stream.evaluation.product import FullRecommender
from w2v_stream.evaluation.replay import replay
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.learning.settings import ModelSettings

# The idle gap is left out: it changes the cases, so scores at two gaps cannot be compared.
CHOICES = {
    "dim": (32, 64, 128),
    "window": (1, 2, 4, 8, 16),
    "negatives": (8, 16, 32, 64),
    "noise_exponent": (0.0, 0.25, 0.45, 0.75),
    "learning_rate": (0.2, 0.3, 0.45, 0.7),
}
WORD2VEC_CHOICES = {"negatives": (2, 5, 10, 20), "learning_rate": (0.0125, 0.025, 0.05, 0.1)}  # in their place
SEARCH_FROM, CHECK_FROM = 0.4, 0.7  # shares of the log
TRIAL_STEPS, TRIAL_CASES = 30, 5000


@dataclass(frozen=True)
class Tuning:
    trials: int
    winner: dict[str, float]  # of the search
    gain: Estimate  # in NDCG over the starting settings, on the later part of the log
    improved: bool
    config: str  # TOML


def tune(log: Log, start: ModelSettings, settings: ReplaySettings, seconds: float) -> Tuning:
    """No trial starts after `seconds`. The config keeps the starting settings unless the winner is clearly better."""
    try:
        import optuna
    except ImportError:
        raise InputError(
            '--tune needs Optuna, which comes with the extra named "tune": pip install ".[tune]"'
        ) from None

    quick = {"steps": min(settings.steps, TRIAL_STEPS), "cases": min(settings.cases, TRIAL_CASES)}
    search = plan_replay(log, settings.model_copy(update=quick), SEARCH_FROM, CHECK_FROM)
    check = plan_replay(log, settings, CHECK_FROM)
    first = {name: getattr(start, name) for name in _choices(start)}
    choices = {name: sorted({*values, first[name]}) for name, values in _choices(start).items()}
    tried: dict[tuple[float, ...], float] = {}  # by the values of the choices

    def with_values(values: tuple[float, ...]) -> ModelSettings:
        return start.model_copy(update=dict(zip(choices, values, strict=True)))

    def objective(trial: Any) -> float:
        # Places in the sorted choices, so that the sampler knows which values are neighbours.
        picks = tuple(values[trial.suggest_int(name, 0, len(values) - 1)] for name, values in choices.items())
        if picks not in tried:
            tried[picks] = float(_ndcg(log, search, with_values(picks)).mean())
        return tried[picks]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=5))
    study.enqueue_trial({name: values.index(first[name]) for name, values in choices.items()})
    study.optimize(objective, n_trials=200, timeout=seconds)

    winner = with_values(max(tried, key=tried.__getitem__)) if tried else start
    gains = (
        np.zeros(len(check.cases))
        if winner.model_dump() == start.model_dump()
        else _ndcg(log, check, winner) - _ndcg(log, check, start)
    )
    gain = mean(gains, check.sessions, check.steps, lowest=-1)
    improved = gain.low > 0
    config = _toml(winner if improved else start)
    return Tuning(len(tried), {name: getattr(winner, name) for name in choices}, gain, improved, config)


def _choices(model: ModelSettings) -> dict[str, tuple[float, ...]]:
    unused = () if model.objective == "negative" else ("negatives", "noise_exponent")
    choices = CHOICES | (WORD2VEC_CHOICES if model.preset == "word2vec" else {})
    return {name: values for name, values in choices.items() if name not in unused}


def _ndcg(log: Log, plan: Plan, model: ModelSettings) -> np.ndarray:
    (lists,) = replay(log, plan, [FullRecommender(log, model)]).values()
    return case_scores(lists, log.items[plan.cases])["ndcg"]


def _toml(model: ModelSettings) -> str:
    values = model.model_dump(include={*_choices(model), *model.model_fields_set}, exclude_none=True)
    return "[model]\n" + "".join(f"{name} = {_toml_value(value)}\n" for name, value in values.items())


def _toml_value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = "))  # a dict becomes an inline table
