"""`w2v-stream train`"""

from pathlib import Path

from w2v_stream.cli.options import Columns, Config, Json, ModelFlags, given, read_events
from w2v_stream.cli.output import print_json, printable, progress_bars
from w2v_stream.runtime.settings import load_settings


def train(
    files: list[Path],
    /,
    *,
    out: Path,
    as_json: Json = False,
    config: Config = None,
    columns: Columns = None,
    model: ModelFlags = None,
) -> None:
    """Learn a model from event files.

    Args:
        files: CSV, JSON Lines or Parquet files, learnt as one log in time order.
        out: The model's folder: new, empty, or holding a model to replace.
    """
    from w2v_stream.item2vec import Item2Vec
    from w2v_stream.storage.folder import ModelFolder

    settings = load_settings(config, columns=given(columns), model=given(model))
    folder = ModelFolder(out)
    folder.check_writable()
    with progress_bars() as bars:
        log = read_events(files, settings.columns, bars)
        with folder.locked():  # a folder that is read-only or in use fails now, not after the work
            pass
        task = bars.add_task("Learning", total=len(log))
        learner = Item2Vec(**settings.model.model_dump(exclude_unset=True))
        for batch in log.batches():
            learner.learn(batch)
            bars.advance(task, len(batch))
        bars.add_task("Saving", total=None)
        learner.save(out)
    items = learner.stats().items
    if as_json:
        print_json({"events": len(log), "items": items, "skipped": log.skipped, "out": str(out)})
    else:
        print(f"Learnt {len(log):,} events of {items:,} items into {printable(str(out))}")
