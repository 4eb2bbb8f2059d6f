"""librdkafka's mock cluster, with the controls that confluent-kafka does not pass on."""

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

from confluent_kafka import cimpl

_library = ctypes.CDLL(cimpl.__file__)  # which finds the symbols of the librdkafka that it links to


def _call(name, *arguments, result=c_int):
    function = getattr(_library, f"rd_kafka_{name}")
    function.restype = result
    return function(*(value.encode() if isinstance(value, str) else value for value in arguments))


class Broker:
    """Two brokers, each the leader of some partitions."""

    def __enter__(self):
        options, message = c_void_p(_call("conf_new", result=c_void_p)), ctypes.create_string_buffer(200)
        _call("conf_set", options, "log_level", "3", message, c_size_t(200))
        self._owner = c_void_p(_call("new", 0, options, message, c_size_t(200), result=c_void_p))
        self._cluster = c_void_p(_call("mock_cluster_new", self._owner, 2, result=c_void_p))
        self.servers = _call("mock_cluster_bootstraps", self._cluster, result=c_char_p).decode()
        return self

    def __exit__(self, *_):
        _call("mock_cluster_destroy", self._cluster, result=None)
        _call("destroy", self._owner, result=None)

    def create(self, topic, partitions):
        self._do("topic_create", topic, partitions, 2)

    def delete(self, topic):
        self._do("topic_delete", topic)

    def forbid(self, topic):
        """Say that it does not exist. One that is just deleted is made again when a producer asks for it."""
        _call("mock_topic_set_error", self._cluster, topic, 3, result=None)

    def expire(self, topic, partition, before):
        self._do("partition_delete_records", topic, partition, c_int64(before))

    def lead(self, topic, partition, broker):
        self._do("partition_set_leader", topic, partition, broker)

    def stop(self, *brokers):
        for broker in brokers or (1, 2):
            self._do("broker_set_down", broker)

    def start(self):
        for broker in (1, 2):
            self._do("broker_set_up", broker)

    def _do(self, name, *arguments):
        assert _call(f"mock_{name}", self._cluster, *arguments) == 0
