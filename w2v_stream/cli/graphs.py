"""The flags of `w2v-stream train --edges`, and the opening of the graph."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from w2v_stream.cli.options import given
from w2v_stream.errors import InputError
from w2v_stream.events.graphs.settings import GraphSettings

if TYPE_CHECKING:
    from rich.progress import Progress

    from w2v_stream.events.graphs.walks import Walks
    from w2v_stream.runtime.settings import Settings

GraphFlags = Annotated[GraphSettings | None, Parameter(name="*", group="Graph")]


def read_graph(
    edges: Path | None, flags: GraphSettings | None, has_files: bool, settings: "Settings", bars: "Progress"
) -> "Walks | None":
    if not edges:
        for name in given(flags):
            raise InputError(f"--{name.replace('_', '-')} needs a graph: name one with --edges")
        return None
    if has_files:
        raise InputError("--edges takes one file, and does not go together with event or text files")
    from w2v_stream.events.graphs.walks import Walks

    task = bars.add_task("Reading the graph", total=None)
    reading = settings.columns.model_dump(include={"encoding", "placeholders"})
    walks = Walks(edges, seed=settings.model.seed, **reading, **given(flags))
    bars.remove_task(task)
    return walks


def graph_model(walks: "Walks", chosen: dict[str, Any], start_from: Path | None) -> dict[str, Any]:
    """The model's settings. Vectors to start from have a `dim` of their own."""
    settings = walks.model_settings(**chosen)
    if start_from and "dim" not in chosen:
        settings.pop("dim", None)
    return settings


def graph_summary(walks: "Walks") -> str:
    """It says how the file was understood."""
    kind = f"{'' if walks.is_weighted else 'un'}weighted, {'' if walks.settings.directed else 'un'}directed"
    return f"{walks.nodes:,} nodes and {walks.edges:,} {kind} edges"
