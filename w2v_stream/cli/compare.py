"""`w2v-stream evaluate` on text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from w2v_stream.cli.output import print_json, print_table, progress_bars
from w2v_stream.cli.score import as_plain
from w2v_stream.evaluation.settings import Questions

if TYPE_CHECKING:
    from w2v_stream.evaluation.text import Result
    from w2v_stream.runtime.settings import Settings


def compare_on_text(files: Sequence[Path], settings: "Settings", questions: Questions, as_json: bool) -> None:
    from w2v_stream.evaluation.text import compare
    from w2v_stream.events.corpus import TextFiles

    with progress_bars() as bars:
        task, text = bars.add_task("Reading", total=None), TextFiles(*files, encoding=settings.columns.encoding)
        results = compare(text, settings.model, questions, lambda name: bars.update(task, description=name))
    if as_json:
        print_json({name: as_plain(r.answers) | {"cpu_seconds": r.cpu_seconds} for name, r in results.items()})
    else:
        print_comparison(results)


def print_comparison(results: dict[str, "Result"]) -> None:
    """All methods know the same words, so they are asked the same questions."""
    answers, rows = [result.answers for result in results.values()], [["", *results, "asked", "skipped"]]
    for file, first in answers[0].analogies.items():
        cells = [f"{one.analogies[file].accuracy:.3f}" for one in answers]
        rows.append([f"{Path(file).name}, accuracy", *cells, f"{first.asked:,}", f"{first.skipped:,}"])
    for file, rated in answers[0].similarities.items():
        cells = [f"{one.similarities[file].spearman:.3f}" for one in answers]
        rows.append([f"{Path(file).name}, Spearman", *cells, f"{rated.asked:,}", f"{rated.skipped:,}"])
    print_table([*rows, ["CPU-seconds", *(f"{result.cpu_seconds:.1f}" for result in results.values()), "", ""]])
