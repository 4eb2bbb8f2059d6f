"""`w2v-stream similar`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from w2v_stream.cli.options import Count, Json, read_snapshot
from w2v_stream.cli.output import print_items


def similar(
    folder: Path,
    /,
    *items: str,
    negative: Annotated[tuple[str, ...], Parameter(consume_multiple=True, json_list=False)] = (),
    k: Count = 10,
    as_json: Json = False,
) -> None:
    """List the items most like an item, or answer an analogy: `similar DIR king woman --negative man`.

    Args:
        folder: A model's folder.
        items: An item's id, or several whose vectors are added.
        negative: Items whose vectors are taken away.
    """
    results = read_snapshot(folder).similar(items, k, negative=negative)
    print_items([{"id": other, "score": score} for other, score in results], as_json)
