"""Flags that several commands share, and the opening of what they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from pydantic import BaseModel

from w2v_stream.errors import StorageError
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.settings import ModelSettings

if TYPE_CHECKING:
    from rich.progress import Progress

    from w2v_stream.events.files import EventFiles
    from w2v_stream.retrieval.snapshot import Snapshot

Columns = Annotated[Mapping | None, Parameter(name="*", group="Reading events")]
ModelFlags = Annotated[ModelSettings | None, Parameter(name="*", group="Model")]
Config = Annotated[Path | None, Parameter(help="A TOML file of settings. W2V_* variables and flags win over it.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Count = Annotated[int, Parameter(name=["-k", "--k"], help="How many items to list.")]


def given(flags: BaseModel | None) -> dict[str, Any]:
    """Only the flags that were typed, to lay over the config: `load_settings(config, columns=given(columns))`."""
    return flags.model_dump(exclude_unset=True) if flags else {}


def read_events(files: Sequence[Path], mapping: Mapping, bars: "Progress") -> "EventFiles":
    """Read and check the files under a progress bar."""
    from w2v_stream.events.files import EventFiles

    task = bars.add_task("Reading", total=sum(file.stat().st_size for file in files if file.is_file()))
    log = EventFiles(files, mapping, lambda done: bars.update(task, completed=done))
    len(log)
    return log


def read_snapshot(folder: Path) -> "Snapshot":
    """The newest snapshot in a model's folder."""
    from w2v_stream.retrieval.snapshot import Snapshot
    from w2v_stream.storage.snapshots import FolderStore

    store = FolderStore(folder)
    if store.head() is None:
        raise StorageError(f"{folder} holds no snapshot: make a model with `w2v-stream train FILE --out {folder}`")
    return Snapshot.from_arrays(store.read()[1])
