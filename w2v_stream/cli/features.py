"""`w2v-stream features`"""

from pathlib import Path

from w2v_stream.cli.options import Json, read_snapshot
from w2v_stream.cli.output import print_json, print_table
from w2v_stream.cli.queries import Texts
from w2v_stream.errors import InputError


def features(folder: Path, /, *candidates: str, history: Texts = (), user: Texts = (), as_json: Json = False) -> None:
    """Compare candidates with a user's histories and type, for a ranker of your own.

    Args:
        folder: A model's folder.
        candidates: The ids of the items to rank.
        history: A name and its ids, oldest first: clicked=L1,L2. Give it again for more.
        user: An attribute of the user's type: style=loft. Give it again for more.
    """
    from w2v_stream.retrieval.affinity import by_candidate

    snapshot, histories = read_snapshot(folder), dict[str, list[str]]()
    for name, ids in map(_pair, history):
        histories.setdefault(name, []).extend([ids] if ids in snapshot else map(str.strip, ids.split(",")))
    columns = snapshot.features(candidates, histories, dict(map(_pair, user)))
    rows = by_candidate(list(candidates), columns)
    if as_json:
        print_json({"items": rows})
    else:
        lines = [[row["id"], *("-" if row[name] is None else f"{row[name]:.3f}" for name in columns)] for row in rows]
        print_table([["item", *columns], *lines])


def _pair(term: str) -> tuple[str, str]:
    name, is_pair, value = term.partition("=")
    if not is_pair:
        raise InputError(f"expected NAME=VALUE, not {term!r}")
    return name, value
