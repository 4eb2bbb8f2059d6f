"""An operator's orders hold on Ray too."""

import pytest

from tests.support import eventually, item_counts, produce, variables_of
from w2v_stream import Client, Item2Vec
from w2v_stream.cli import main
from w2v_stream.events.simulator import Marketplace
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.orders import read_orders

pytestmark = pytest.mark.distributed


@pytest.mark.parametrize("client", ["confluent-kafka"], indirect=True)
def test_pause_pin_and_rollback(cluster, start, kafka, tmp_path):
    market, folder = Marketplace(listings=100), str(tmp_path / "model")
    before, bad, after = (market.events(1000) for _ in range(3))
    produce(kafka, before)
    keeper = start("learn", "--folder", folder, "--ray", cluster, **variables_of(kafka))
    keeper.reach("events_total", 1000)
    main(["pin", folder])
    produce(kafka, bad)
    keeper.reach("events_total", 2000)
    main(["pause", folder])
    with Client(folder) as replica:
        assert replica.events == 1000
        main(["rollback", folder, "--to", str(read_orders(tmp_path / "model").pinned), "--kafka", kafka.servers[0]])
        produce(kafka, after)
        main(["unpin", folder])
        keeper.reach("kafka_lag_records", 1000)
        main(["resume", folder])
        eventually(lambda: replica.events == 2000)
    assert keeper.stop() == 0
    assert Item2Vec.load(folder).counts() == item_counts(before, after)
    assert ModelFolder(tmp_path / "model").load({}).progress.skips == []
