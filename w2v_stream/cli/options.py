"""Flags that several commands share, and the opening of what they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from pydantic import BaseModel

from w2v_stream.errors import InputError, StorageError
from w2v_stream.events.mapping import Mapping
from w2v_stream.learning.settings import ModelSettings

if TYPE_CHECKING:
    from rich.progress import Progress

    from w2v_stream.events.changes import Changes, Key
    from w2v_stream.events.corpus import TextFiles
    from w2v_stream.events.files import EventFiles
    from w2v_stream.retrieval.snapshot import Snapshot

Columns = Annotated[Mapping | None, Parameter(name="*", group="Reading events")]
ModelFlags = Annotated[ModelSettings | None, Parameter(name="*", group="Model")]
Config = Annotated[Path | None, Parameter(help="A TOML file of settings. W2V_* variables and flags win over it.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Text = Annotated[
    bool, Parameter(help="Read the files as text, a sentence a line. A .txt file that is no table needs no flag.")
]
Count = Annotated[int, Parameter(name=["-k", "--k"], help="How many items to list.")]
ItemsFile = Annotated[Path | None, Parameter(help="A catalogue: a file with each item's id and attributes.")]
UsersFile = Annotated[Path | None, Parameter(help="A file with each user's id and attributes.")]
_LOG_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")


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


def read_catalogues(items: Path | None, users: Path | None, mapping: Mapping) -> dict["Key", "Changes"]:
    from w2v_stream.events.change_files import read_changes

    paths: dict[Key, Path | None] = {"item": items, "user": users}
    return {key: read_changes(path, mapping, key) for key, path in paths.items() if path}


def read_text_or_events(
    files: Sequence[Path], text: bool, mapping: Mapping, bars: "Progress"
) -> "TextFiles | EventFiles":
    """Text if the flag says so or every file plainly is. Anything in doubt must prove to be an event log."""
    from w2v_stream.events.formats import is_text
    from w2v_stream.events.text import suffix_of

    texts = [file for file in files if text or is_text(file, mapping)]
    if not texts:
        try:
            return read_events(files, mapping, bars)
        except InputError as error:
            if all(file.is_file() and suffix_of(file) not in _LOG_SUFFIXES for file in files):
                raise InputError(f"{error}; if this is text with a sentence a line, add --text") from None
            raise
    if others := [file for file in files if file not in texts]:
        raise InputError(f"{texts[0]} is text, but {others[0]} may be an event log: if all are text, add --text")
    from w2v_stream.events.corpus import TextFiles

    task = bars.add_task("Reading text", total=sum(file.stat().st_size for file in files if file.is_file()))
    return TextFiles(*files, encoding=mapping.encoding, on_read=lambda done: bars.update(task, completed=done))


def read_snapshot(folder: Path) -> "Snapshot":
    """The newest snapshot in a model's folder."""
    from w2v_stream.retrieval.snapshot import Snapshot
    from w2v_stream.storage.snapshots import FolderStore

    store = FolderStore(folder)
    if store.head() is None:
        fault = "holds no snapshot" if folder.exists() else "does not exist"
        raise StorageError(f"{folder} {fault}: make a model with `w2v-stream train FILE --out {folder}`")
    return Snapshot.from_arrays(store.read()[1])
