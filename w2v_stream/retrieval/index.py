"""How a snapshot finds the nearest vectors."""

from w2v_stream.native.arrays import Floats, Ints, Records
from w2v_stream.retrieval.search import nearest


class Index:
    """Finds nearest vectors. It may outlive a snapshot, and serve the next one after `update`."""

    def __init__(self, vectors: Records) -> None:
        self._vectors = vectors

    def update(self, vectors: Records, rows: Ints) -> None:
        """Follow vectors of which `rows` changed, appeared or were freed. No query may run meanwhile."""
        self._vectors = vectors

    def nearest(self, among: Ints, query: Records, k: int, barred: Ints) -> tuple[Ints, Floats]:
        """The k of `among` that are nearest to `query[0]` and not `barred`, with their cosines. Both lists ascend."""
        return nearest(self._vectors, among, query, k, barred)
