"""Prometheus metrics. They are read from their owners at each scrape, so the hot paths only add to plain integers."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from w2v_stream.learning.stats import Stats

Values = float | Mapping[Any, float]  # one value, or one for each label or tuple of labels


def counter(name: str, text: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"w2v_{name}", text, labels=labels), values)


def gauge(name: str, text: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"w2v_{name}", text, labels=labels), values)


def age(since: float | None) -> float:
    """Seconds since an epoch time, or NaN if there is none yet."""
    return math.nan if since is None else max(0.0, time.time() - since)


def registry_of(*collectors: Any) -> CollectorRegistry:
    """The process's own metrics, and those of objects with a `collect` method."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)
    return registry


def model_metrics(stats: Stats) -> Iterator[Metric]:
    yield counter("events", "Events that the model has learnt", stats.events)
    yield counter("excess_events", "Events whose session had repeated their item too often", stats.excess_events)
    yield gauge("loss", "Recent mean loss of an event", stats.loss)
    yield gauge("vocabulary_items", "Items that the model holds", stats.items)
    listed = {"item": stats.listed_items, "user": stats.listed_users}
    yield gauge("catalogue_entries", "Items and users that the catalogues list", listed, "kind")
    yield counter("evicted_items", "Items evicted to make room", stats.evicted_items)
    yield gauge("link_bytes", "Memory that the transitions take", stats.link_bytes)
    yield gauge("open_sessions", "Sessions that the model holds", stats.open_sessions)
    yield counter("noise_table_rebuilds", "Rebuilds of the noise alias table", stats.noise_rebuilds)
    yield counter("huffman_tree_rebuilds", "Rebuilds of the Huffman tree", stats.tree_rebuilds)
    yield gauge("mean_code_length", "Inner nodes of the Huffman tree above an event's item", stats.mean_code_length)
    yield counter("predictions", "Sampled events that were predicted before they were learnt", stats.predictions)
    hit_rate = {"model": stats.hit_rate, "trending": stats.trending_hit_rate}
    rank = {"model": stats.reciprocal_rank, "trending": stats.trending_reciprocal_rank}
    yield gauge("hit_rate", "Share of recent predictions that held the next item", hit_rate, "recommender")
    yield gauge("reciprocal_rank", "Mean reciprocal rank of the next item in recent predictions", rank, "recommender")
    yield gauge("coverage_ratio", "Share of the items that recent predictions recommended", stats.coverage)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([str(label) for label in (key if isinstance(key, tuple) else (key,))], value)
    return family
