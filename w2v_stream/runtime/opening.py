"""The state that a learner starts from: its folder's, once any rollback is carried out, and what it is to serve."""

import logging
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from w2v_stream.errors import InputError, StorageError, W2VError
from w2v_stream.events.change_files import read_changes
from w2v_stream.events.changes import Key
from w2v_stream.learning.model import Model
from w2v_stream.runtime.catalogues import Update
from w2v_stream.runtime.checkpointer import Saved
from w2v_stream.runtime.feeds import digest_of
from w2v_stream.runtime.settings import KafkaSettings, Settings
from w2v_stream.storage.checkpoints import next_number, number_of
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.orders import Orders, Rollback, read_orders
from w2v_stream.storage.state import Progress, State

log = logging.getLogger(__name__)


class Opened(NamedTuple):
    state: State
    saved: Saved | None = None
    orders: Orders = Orders()
    pinned: State | None = None  # published in place of `state`; it follows the catalogues, and learns no event


def open_folder(folder: ModelFolder, settings: Settings, catalogues: dict[Key, Path | None], *, kafka: bool) -> Opened:
    """A stored model keeps its own value of each setting that is not given."""
    orders, given = read_orders(folder.path), settings.model.model_dump(exclude_unset=True)

    def earlier(number: int, later: State) -> State:
        try:
            state = folder.load(given, number)
        except W2VError as error:
            raise StorageError(f"{error}; an order names checkpoint {number}: unpin, or roll back to another") from None
        state.model.take_catalogues(later.model)
        return State(state.model, later.model_id, state.progress)

    if folder.checkpoints():
        state = folder.load(given)
        order = orders.rollback if orders.rollback and orders.rollback.id != state.progress.rollback else None
        if order:
            left, progress = number_of(folder.undamaged()[0]), state.progress
            state = earlier(order.checkpoint, state)
            state.progress = rolled_back(state.progress, progress, order, left)
            log.warning("rolling back to checkpoint %d; checkpoint %d keeps what is left", order.checkpoint, left)
        if order or orders.pinned == next_number(folder.path):
            folder.write_checkpoint(state.about(), state.model.arrays())
        saved = state.model.revision, state.progress
        log.info("going on from the checkpoint, at %d events", state.model.events)
    else:
        state, saved = State(Model(settings.model)), None
    for key, path in catalogues.items():
        _load_catalogue(state, key, path, settings)
    if kafka:
        history_end = _history_end(state, settings.kafka)
        state.progress = replace(state.progress, topics=settings.kafka.topics, history_end=history_end)
    if orders.paused:
        log.warning("paused: no event is read until `w2v-stream resume`")
    if orders.pinned:
        log.warning("pinned: checkpoint %d is served until `w2v-stream unpin`", orders.pinned)
    return Opened(state, saved, orders, earlier(orders.pinned, state) if orders.pinned else None)


def rolled_back(then: Progress, now: Progress, order: Rollback, left: int) -> Progress:
    """Events are read on from where they were then, past what is to be skipped. The catalogues stay as they are."""
    offsets, landmarks = dict(now.offsets), dict(now.landmarks)
    for topic in {*then.topics, *now.topics}:
        offsets[topic], landmarks[topic] = dict(then.offsets.get(topic, {})), dict(then.landmarks.get(topic, {}))
    skips = [*then.skips, *order.skips]
    for skip in skips:  # what comes first need not be read at all, and may have expired
        if skip.times is None and skip.start <= offsets[skip.topic].get(skip.partition, 0) < skip.stop:
            offsets[skip.topic][skip.partition] = skip.stop
            landmarks[skip.topic].pop(skip.partition, None)
    replays = then.replays if order.rereads_files else now.replays
    places = {"offsets": offsets, "landmarks": landmarks, "replays": replays}
    return replace(now, **places, skips=skips, rollback=order.id, left=[*now.left, left])


def _load_catalogue(state: State, key: Key, path: Path | None, settings: Settings) -> None:
    """Only a file that has changed is read, so that a restart does not undo what a topic has said since."""
    if path and (digest := digest_of(path)) != state.progress.catalogues.get(key):
        Update(key, read_changes(path, settings.columns, key)).apply(state.model)
        state.progress = replace(state.progress, catalogues=state.progress.catalogues | {key: digest})


def _history_end(state: State, kafka: KafkaSettings) -> int | None:
    """The time up to which the model has its events from elsewhere than the topics."""
    if isinstance(kafka.start, datetime):
        return round(kafka.start.timestamp() * 1000)
    if kafka.start == "oldest":
        return None
    if state.progress.offsets or not state.model.events:
        return state.progress.history_end
    advice = 'Set kafka.start to the time at which they end, or to "oldest" if the topic holds none of them'
    if (end := state.model.latest_time()) is None:
        raise InputError(f"the model has learnt events without times, which the topic may hold too. {advice}")
    when = datetime.fromtimestamp(end / 1000, UTC).isoformat(timespec="milliseconds")
    if end > time.time() * 1000:
        raise InputError(f"the model has learnt events up to {when}, which is in the future. {advice}")
    log.info("the model has learnt events up to %s, so only later ones are learnt from Kafka", when)
    return end
