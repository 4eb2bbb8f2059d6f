"""`w2v-stream evaluate`"""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from w2v_stream.cli.compare import compare_on_text
from w2v_stream.cli.options import Columns, Config, Json, ModelFlags, given, read_events
from w2v_stream.cli.output import print_json, print_table, progress_bars
from w2v_stream.cli.score import QuestionFlags, with_files
from w2v_stream.errors import InputError, printable
from w2v_stream.evaluation.settings import ReplaySettings
from w2v_stream.runtime.settings import load_settings

if TYPE_CHECKING:
    from w2v_stream.evaluation.metrics import Estimate
    from w2v_stream.evaluation.summary import Summary
    from w2v_stream.evaluation.tuning import Tuning


def evaluate(
    files: list[Path],
    /,
    *,
    items: Path | None = None,
    report: Path | None = None,
    no_gensim: bool = False,
    tune: bool = False,
    tune_seconds: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 120,
    as_json: Json = False,
    config: Config = None,
    replay: Annotated[ReplaySettings | None, Parameter(name="*", group="Replay")] = None,
    questions: QuestionFlags = None,
    columns: Columns = None,
    model: ModelFlags = None,
) -> None:
    """Replay event files, and compare the recommender with baselines.

    With --analogies or --similarities the files are text, on which skip-gram, CBOW, SVD and GloVe are compared.

    Args:
        files: CSV, JSON Lines or Parquet files, replayed as one log in time order.
        items: A file of the items' attributes, to learn with. With markets, converted items are ranked in them.
        report: Also write an HTML page with charts to this file.
        no_gensim: Leave out the gensim baseline, the slowest part.
        tune: Search for better model settings instead, and print them as a config.
        tune_seconds: How long the search may go on.
    """
    settings = load_settings(config, columns=given(columns), model=given(model))
    if given(questions):
        if items or report or tune or given(replay):
            raise InputError("--items, --report, --tune and the replay's flags are for events, not for text")
        compare_on_text(files, settings, with_files(questions), as_json)
        return

    from w2v_stream.evaluation import summary, tuning
    from w2v_stream.evaluation.log import Log
    from w2v_stream.events.change_files import read_changes
    from w2v_stream.events.formats import is_text

    replay = replay or ReplaySettings()
    if all(is_text(file, settings.columns) for file in files):
        raise InputError(f"{files[0]} is text: name the questions to ask with --analogies or --similarities")
    if report and tune:
        raise InputError("--report and --tune do not go together: tune first, then evaluate with --config")
    # The ending keeps `--report a.csv b.csv` from writing over a log.
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise InputError(f"--report needs a name that ends in .html, in a folder that exists, not {report}")

    result: Summary | Tuning
    with progress_bars() as bars:
        catalogue = read_changes(items, settings.columns) if items else None
        log = Log(read_events(files, settings.columns, bars).batches(), settings.model.session_gap_minutes, catalogue)
        if tune:
            bars.add_task("Tuning", total=None)
            result = tuning.tune(log, settings.model, replay, tune_seconds)
        else:
            progress = partial(bars.track, description="Replaying")
            result = summary.evaluate(log, settings.model, replay, not no_gensim, progress)

    if as_json:
        print_json(asdict(result))
    elif isinstance(result, tuning.Tuning):
        _print_tuning(result, replay.k)
    else:
        _print_summary(result, replay.k)
    if report and isinstance(result, summary.Summary):
        from w2v_stream.evaluation.report import render

        report.write_text(render(result, printable(", ".join(file.name for file in files))), encoding="utf-8")


def _print_summary(summary: "Summary", k: int) -> None:
    print(f"{summary.events:,} events of {summary.items:,} items", end="; ")
    print(f"{summary.cases:,} cases from {summary.sessions:,} sessions\n")
    rows = [["", f"Recall@{k}", f"MRR@{k}", f"NDCG@{k}", "Coverage", "Recall against full"]]
    for place, (name, scores) in enumerate(summary.scores.items()):
        cells = map(_cell, (scores.recall, scores.mrr, scores.ndcg, scores.coverage))
        rows.append([name, *cells, _cell(scores.recall_gap, "+.3f") if place else ""])
    print_table(rows)
    if groups := summary.conversion_rank:
        print("\nMean rank of the converted item in its market (lower is better; its own views are left out)\n")
        rows = [[g.label, f"{g.conversions:,}", *(_cell(rank, ".1f") for rank in g.rank.values())] for g in groups]
        print_table([["Clicks before", "Conversions", *(f"By {order}" for order in groups[0].rank)], *rows])
    print("\n± gives a 95% confidence interval.", *summary.notes, sep="\n")


def _print_tuning(tuning: "Tuning", k: int) -> None:
    winner = ", ".join(f"{name} {value}" for name, value in tuning.winner.items())
    print(f"# Best of {tuning.trials} tried on the earlier part of the log: {winner}.")
    if tuning.gain.low < tuning.gain.high:
        print(f"# Its NDCG@{k} on the later part, against the starting settings: {_cell(tuning.gain, '+.4f')}.")
    if not tuning.improved:
        print("# Nothing was clearly better, so the starting settings stay.")
    print(tuning.config, end="")


def _cell(estimate: "Estimate", style: str = ".3f") -> str:
    margin = max(estimate.high - estimate.value, estimate.value - estimate.low)
    return f"{estimate.value:{style}} ±{margin:{style.lstrip('+')}}"
