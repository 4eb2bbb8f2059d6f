"""`w2v-stream similarity`"""

from pathlib import Path

from w2v_stream.cli.options import Json, read_snapshot
from w2v_stream.cli.output import print_json


def similarity(folder: Path, a: str, b: str, /, *, as_json: Json = False) -> None:
    """Print the cosine of two items' vectors.

    Args:
        folder: A model's folder.
        a: An item's id.
        b: Another item's id.
    """
    cosine = read_snapshot(folder).similarity(a, b)
    if as_json:
        print_json({"similarity": cosine})
    else:
        print(f"{cosine:.3f}")
