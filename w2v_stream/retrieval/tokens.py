"""What else has a vector besides items. Such tokens are never served as items, and their texts never clash with ids."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from w2v_stream.native.arrays import Keys

Kinds = NDArray[np.uint8]


class Kind(IntEnum):
    ITEM = 0
    QUERY = 1
    ITEM_TYPE = 2
    USER_TYPE = 3


_SALTS = np.array([0, 0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3], np.uint64)


def token_keys(fingerprints: Keys, kinds: Kinds | Kind) -> Keys:
    """The keys under which texts of these kinds are found. An item's is its fingerprint."""
    return fingerprints ^ _SALTS[kinds]


def plain_queries(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Queries that differ only in letter case, spacing or Unicode form are one."""
    lower = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(lower, r"\s+", " "))
