"""`w2v-stream export`"""

from pathlib import Path

from w2v_stream.cli.options import Json, read_snapshot
from w2v_stream.cli.output import print_json
from w2v_stream.errors import InputError, printable
from w2v_stream.storage.exchange import SUFFIXES, Format


def export(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    format: Format | None = None,
    output_vectors: bool = False,
    as_json: Json = False,
) -> None:
    """Write a model's vectors for other tools, the most frequent item first.

    Args:
        folder: A model's folder.
        out: The file to write or replace. By default a new one here, such as vectors.txt.
        format: word2vec's text or binary, Parquet, or the TensorBoard projector's two TSV files. By default the ending
            of --out tells (.txt or .vec, .bin, .parquet, .tsv).
        output_vectors: Write word2vec's second matrix instead.
    """
    from w2v_stream.storage.exchange.files import write_vectors
    from w2v_stream.storage.exchange.vectors import Vectors

    if out is None:
        out = Path("vectors" + next(suffix for suffix, named in SUFFIXES.items() if named == (format or "text")))
        if out.exists():
            raise InputError(f"{out} exists: name a file with --out, which may be this one")
    if output_vectors:  # only the checkpoint's settings tell whether they belong to items
        from w2v_stream.item2vec import Item2Vec

        files = Item2Vec.load(folder).export(out, format, output_vectors=True)
    else:
        files = write_vectors(Vectors.of(read_snapshot(folder)), out, format)
    if as_json:
        print_json({"files": list(map(str, files))})
    else:
        print(f"Wrote {printable(' and '.join(map(str, files)))}")
