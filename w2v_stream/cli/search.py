"""`w2v-stream search`"""

from pathlib import Path

from w2v_stream.cli.options import Count, read_snapshot
from w2v_stream.cli.queries import PLAIN, Listing


def search(folder: Path, /, *words: str, k: Count = 10, listing: Listing = PLAIN) -> None:
    """List the items nearest to a search query. One that the model has not learnt finds none.

    Args:
        folder: A model's folder.
        words: The query.
    """
    snapshot = read_snapshot(folder)
    listing.show(snapshot, snapshot.search(" ".join(words), k, **listing.filters(snapshot)))
