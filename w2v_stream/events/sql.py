"""DuckDB, which parses written dates and sorts beyond memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from w2v_stream.errors import StorageError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(spill_folder: str = "") -> "DuckDBPyConnection":
    """A database in memory that downloads nothing, prints nothing and ignores the host's time zone."""
    import duckdb

    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": "512MB",
            "threads": 2,  # each needs its own share of the memory
            "temp_directory": spill_folder,
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


@contextmanager
def plain_errors() -> Iterator[None]:
    """Lets Ctrl-C out of a query as itself, and a full disk as a StorageError."""
    import duckdb

    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise StorageError(f"cannot sort the events in the scratch folder (set TMPDIR): {error}") from None
