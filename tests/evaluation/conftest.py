import pyarrow as pa
import pytest

from w2v_stream.evaluation.log import Log
from w2v_stream.events.mapping import Mapping
from w2v_stream.events.simulator import Marketplace
from w2v_stream.events.tables import batches_of


@pytest.fixture(scope="session")
def log_of():
    """Builds a log from a table, or from its columns."""
    return lambda columns, gap=30, catalogue=None: Log(batches_of(pa.table(columns), Mapping()), gap, catalogue)


@pytest.fixture(scope="session")
def stays():
    return Marketplace(listings=800, openings=20).events(30_000).drop_columns("user_id")
