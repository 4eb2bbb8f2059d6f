"""`w2v-stream demo`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from w2v_stream.cli.options import Columns, ItemsFile, UsersFile, read_catalogues, read_events
from w2v_stream.cli.output import progress_bars
from w2v_stream.errors import InputError
from w2v_stream.events.mapping import Mapping


def demo(
    *,
    events: Path | None = None,
    items: ItemsFile = None,
    users: UsersFile = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=65535))] = 8000,
    columns: Columns = None,
) -> None:
    """Run the whole product on this machine: a broker, Redis, the learner and the API.

    Args:
        events: An event file to stream, in place of the simulated marketplace.
        port: The API's port.
    """
    from w2v_stream.runtime.demo import run_demo

    if events is None:
        if items or users:
            raise InputError("--items and --users go with --events: the simulated marketplace has its own")
        return run_demo(port, None, {})
    catalogues = read_catalogues(items, users, columns or Mapping())
    with progress_bars() as bars:
        log = read_events([events], columns or Mapping(), bars)
    return run_demo(port, log.tables(), catalogues)
