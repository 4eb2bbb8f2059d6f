"""`w2v-stream similar`"""

from pathlib import Path

from w2v_stream.cli.options import Count, Json, read_snapshot
from w2v_stream.cli.output import print_items


def similar(folder: Path, item: str, /, *, k: Count = 10, as_json: Json = False) -> None:
    """List the items most like an item.

    Args:
        folder: A model's folder.
        item: The item's id.
    """
    results = read_snapshot(folder).similar(item, k)
    print_items([{"id": other, "score": score} for other, score in results], as_json)
