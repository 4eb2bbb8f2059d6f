"""`w2v-stream sample`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from w2v_stream.errors import InputError, printable


def sample(
    folder: Path,
    /,
    *,
    events: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000_000))] = 300_000,
) -> None:
    """Write events.csv, listings.csv and users.csv of a simulated lodging marketplace.

    Args:
        folder: Where to write them. No file is replaced.
        events: How many events to simulate.
    """
    from pyarrow import csv

    from w2v_stream.events.simulator import SHOWN, Marketplace

    paths = [folder / f"{name}.csv" for name in ("events", "listings", "users")]
    if taken := next((path for path in paths if path.exists()), None):
        raise InputError(f"{taken} exists: name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    market = Marketplace(strict_hosts=0.1)
    for path, table in zip(paths, [market.events(events), market.listings.select(SHOWN), market.users], strict=True):
        csv.write_csv(table, path)
        print(f"Wrote {len(table):,} rows to {printable(str(path))}")
