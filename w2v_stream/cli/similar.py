"""`w2v-stream similar`"""

from pathlib import Path

from w2v_stream.cli.options import Count, read_snapshot
from w2v_stream.cli.queries import PLAIN, Ids, Listing


def similar(
    folder: Path,
    /,
    *items: str,
    negative: Ids = (),
    k: Count = 10,
    listing: Listing = PLAIN,
) -> None:
    """List the items most like an item, or answer an analogy: `similar DIR king woman --negative man`.

    Args:
        folder: A model's folder.
        items: An item's id, or several whose vectors are added.
        negative: Items whose vectors are taken away.
    """
    snapshot = read_snapshot(folder)
    listing.show(snapshot, snapshot.similar(items, k, negative=negative, **listing.filters(snapshot)))
