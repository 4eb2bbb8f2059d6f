"""Vectors in the formats of other tools."""

from typing import Literal

Format = Literal["text", "binary", "parquet", "projector"]
SUFFIXES: dict[str, Format] = {
    ".txt": "text",
    ".vec": "text",
    ".bin": "binary",
    ".parquet": "parquet",
    ".tsv": "projector",
}
