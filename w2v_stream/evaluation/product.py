"""The product's own model in a replay: whole, and by its vectors alone."""

from w2v_stream.evaluation.log import Log
from w2v_stream.evaluation.replay import Session
from w2v_stream.evaluation.vectors import NearestItems
from w2v_stream.learning.model import Model
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.retrieval.snapshot import Snapshot


class FullRecommender:
    name = "full recommender"

    def __init__(self, log: Log, settings: ModelSettings) -> None:
        self._log, self.model = log, Model(settings)
        if log.catalogue is not None:
            self.model.update_items(log.catalogue)
        self._snapshot: Snapshot | None = None
        self.losses: dict[int, float] = {}  # by the number of events learnt

    def learn(self, start: int, end: int) -> None:
        self._snapshot = None
        self.model.learn(self._log.events(start, end))
        self.losses[end] = self.model.stats().loss

    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            self._snapshot = self.model.snapshot()
        return self._snapshot

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        # Exact, since the moment at which an index took over would change from run to run.
        lists = self.snapshot().recommend_batch(sessions, k, repeats, exact=True)
        return [[item for item, _ in results] for results in lists]


class VectorsAlone:
    """Reads the vectors of a full recommender that comes before it in the replay."""

    name = "vectors alone"

    def __init__(self, full: FullRecommender) -> None:
        self._full = full

    def learn(self, start: int, end: int) -> None:
        pass

    def recommend(self, sessions: list[Session], k: int, repeats: bool) -> list[list[str]]:
        snapshot = self._full.snapshot()
        return NearestItems(snapshot.ids, snapshot.vectors).recommend(sessions, k, repeats)
