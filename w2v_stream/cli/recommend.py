"""`w2v-stream recommend`"""

import logging
from pathlib import Path

from w2v_stream.cli.options import Count, read_snapshot
from w2v_stream.cli.queries import PLAIN, Listing
from w2v_stream.events.mapping import listed

log = logging.getLogger(__name__)


def recommend(
    folder: Path,
    /,
    *session: str,
    k: Count = 20,
    repeats: bool = False,
    explain: bool = False,
    listing: Listing = PLAIN,
) -> None:
    """List the items to show next in a session.

    Args:
        folder: A model's folder.
        session: The ids of the session's items, oldest first. With none that is known, trending items are listed.
        repeats: Let the session's own items return.
        explain: Show what each score would lose without each signal.
    """
    snapshot = read_snapshot(folder)
    if unknown := [item for item in session if item not in snapshot]:
        log.warning("the model does not know %s", listed(unknown))
    listing.show(
        snapshot, snapshot.recommend(session, k, repeats, **listing.filters(snapshot)), session if explain else None
    )
