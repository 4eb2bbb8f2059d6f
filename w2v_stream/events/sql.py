"""DuckDB, which parses written dates and sorts beyond memory."""

from typing import TYPE_CHECKING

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
