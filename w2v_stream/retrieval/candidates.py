"""The items worth scoring for a session. Their number is bounded, whatever the size of the catalogue."""

import numpy as np

from w2v_stream.native.arrays import Floats, Ints
from w2v_stream.native.jit import kernel
from w2v_stream.retrieval.evidence import gather, place_of, promises
from w2v_stream.retrieval.features import describe
from w2v_stream.retrieval.search import bracket, is_among, is_listed
from w2v_stream.retrieval.signals import Signals


@kernel
def candidates(
    signals: Signals, history: Ints, given: Ints, linked: int, hidden: Ints, among: Ints
) -> tuple[Ints, Floats]:
    """Rows with their features: those `given`, and up to `linked` that the history links to.

    None is in `hidden`, and all are in `among` unless that is empty. Both ascend.
    """
    evidence = gather(signals, history, len(given))
    scores = promises(evidence)
    low, high = bracket(scores, linked)
    places, count = np.empty(len(scores) + len(given), np.int32), 0
    for floor, ceiling in ((high, np.float32(np.inf)), (low, high)):
        for place in range(len(scores)):
            places[count] = place
            count += (floor < scores[place]) & (scores[place] <= ceiling) & (count < linked)
    is_chosen = np.zeros(len(places), np.bool_)
    for row in given:
        places[count] = place_of(evidence, row)
        count += 1

    rows, kept = np.empty(count, np.int32), 0
    for place in places[:count]:
        row = rows[kept] = evidence.rows[place]
        is_wanted = not is_chosen[place] and signals.served[row] and not is_among(row, hidden)
        kept += is_wanted and (len(among) == 0 or is_listed(row, among))
        is_chosen[place] = True
    return rows[:kept], describe(signals, history, evidence, rows[:kept])
