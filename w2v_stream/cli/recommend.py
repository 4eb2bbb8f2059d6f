"""`w2v-stream recommend`"""

import logging
from pathlib import Path
from typing import Any

from w2v_stream.cli.options import Count, Json, read_snapshot
from w2v_stream.cli.output import print_items
from w2v_stream.events.mapping import listed

log = logging.getLogger(__name__)


def recommend(
    folder: Path, /, *session: str, k: Count = 20, repeats: bool = False, explain: bool = False, as_json: Json = False
) -> None:
    """List the items to show next in a session.

    Args:
        folder: A model's folder.
        session: The ids of the session's items, oldest first. With none that is known, trending items are listed.
        repeats: Let the session's own items return.
        explain: Show what each signal adds to each score.
    """
    snapshot = read_snapshot(folder)
    if unknown := [item for item in session if item not in snapshot]:
        log.warning("the model does not know %s", listed(unknown))
    results = snapshot.recommend(session, k, repeats)
    items: list[dict[str, Any]] = [{"id": item, "score": score} for item, score in results]
    if explain:
        for item, signals in zip(items, snapshot.explain([item for item, _ in results], session), strict=True):
            item["signals"] = signals
    print_items(items, as_json)
