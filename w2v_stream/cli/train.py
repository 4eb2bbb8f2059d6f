"""`w2v-stream train`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from w2v_stream.cli.graphs import GraphFlags, graph_model, graph_summary, read_graph
from w2v_stream.cli.options import (
    Columns,
    Config,
    ItemsFile,
    Json,
    ModelFlags,
    Text,
    UsersFile,
    given,
    read_catalogues,
    read_text_or_events,
)
from w2v_stream.cli.output import print_json, progress_bars
from w2v_stream.cli.services import Learners, Ray
from w2v_stream.errors import InputError, printable
from w2v_stream.runtime.settings import load_settings

if TYPE_CHECKING:
    from rich.progress import Progress

    from w2v_stream.events.batch import Batch

B = TypeVar("B", bound="Batch")


def train(
    *files: Path,
    out: Path,
    items: ItemsFile = None,
    users: UsersFile = None,
    text: Text = False,
    edges: Path | None = None,
    start_from: Path | None = None,
    as_json: Json = False,
    ray: Ray = None,
    learners: Learners = None,
    config: Config = None,
    columns: Columns = None,
    graph: GraphFlags = None,
    model: ModelFlags = None,
) -> None:
    """Learn a model from event or text files, or from a graph.

    Args:
        files: CSV, JSON Lines or Parquet files, learnt as one log in time order; or text files.
        out: The model's folder: new, empty, or holding a model to replace.
        edges: A graph to learn by random walks, in place of files: two ids a line, and perhaps a weight.
        start_from: Vectors to start from: word2vec text or binary, GloVe, .vec, or exported Parquet. With no files to
            learn, the model holds just these.
    """
    from w2v_stream.events.corpus import TextFiles
    from w2v_stream.item2vec import Item2Vec
    from w2v_stream.storage.folder import ModelFolder

    if not files and not edges and not start_from:
        raise InputError("name the files to learn from, a graph with --edges, or vectors with --start-from")
    cluster = {"address": ray, "learners": learners}
    settings = load_settings(config, ray=cluster, columns=given(columns), model=given(model))
    chosen, folder = settings.model.model_dump(exclude_unset=True), ModelFolder(out)
    folder.check_writable()
    with progress_bars() as bars:
        if walks := read_graph(edges, graph, bool(files or text), settings, bars):
            chosen = graph_model(walks, chosen, start_from)
        learner = Item2Vec.from_vectors(start_from, **chosen) if start_from else Item2Vec(**chosen)
        for key, changes in read_catalogues(items, users, settings.columns).items():
            (learner.update_items if key == "item" else learner.update_users)(changes)
        source = read_text_or_events(files, text, settings.columns, bars) if files else None
        with folder.locked():  # a folder that is read-only or in use fails now, not after the work
            pass
        if settings.ray.address and (walks or isinstance(source, TextFiles)):
            raise InputError("only events can be learnt on Ray, not text or a graph: use --workers for more threads")
        if walks:
            learner.learn(_followed(walks, None, bars))
        elif isinstance(source, TextFiles):
            learner.learn(_followed(source, None, bars))
        elif source is not None and settings.ray.address:
            from w2v_stream.distributed.commands import train_on_ray

            train_on_ray(settings, learner._state.model, _followed(source.batches(), len(source), bars))
        elif source is not None:
            learner.learn(_followed(source.batches(), len(source), bars))
        bars.add_task("Saving", total=None)
        learner.save(out)
    stats, skipped = learner.stats(), 0 if source is None else source.skipped
    left_out = {} if source is None or isinstance(source, TextFiles) else source.left_out
    if as_json:
        print_json({"events": stats.events, "items": stats.items, "skipped": skipped, **left_out, "out": str(out)})
    elif walks:
        print(f"Learnt {stats.events:,} steps of walks on {graph_summary(walks)} into {printable(str(out))}")
    else:
        what = "words of text, {:,} distinct," if isinstance(source, TextFiles) else "events of {:,} items"
        print(f"Learnt {stats.events:,} {what.format(stats.items)} into {printable(str(out))}")
        for role, count in left_out.items():
            print(f"Left out {count:,} {role} events, whose names `inspect` shows")
        if stats.excess_events:
            print(f"{stats.excess_events:,} of the events taught nothing: their sessions repeat items as a bot does")


def _followed(batches: Iterable[B], events: int | None, bars: "Progress") -> Iterator[B]:
    """All batches go into one call of `learn`, so that epochs run over them all."""
    task = bars.add_task("Learning", total=events)
    for batch in batches:
        yield batch
        bars.advance(task, len(batch))
    bars.remove_task(task)
    bars.add_task("Learning", total=None)  # word2vec has only counted so far
