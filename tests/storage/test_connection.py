import re
import traceback

import pytest

from tests.servers import PASSWORD
from w2v_stream.errors import InputError, StorageError
from w2v_stream.storage.connection import Connection


def ping(url):
    with Connection(url, "shop").using() as client:
        return client.ping()


def test_keys_are_found_wherever_they_live(any_redis):
    connection = Connection(any_redis, "connection")
    with connection.using() as client:
        for number in range(20):
            client.set(connection.key(number), number)
        assert [int(client.get(f"w2v:connection:{number}")) for number in range(20)] == list(range(20))
    connection.close()


def test_a_wrong_password_is_refused_and_not_shown(any_redis):
    url = any_redis.replace(PASSWORD, "hunter2")
    with pytest.raises(StorageError, match="password") as refusal:
        ping(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("any_redis", ["tls"], indirect=True)
def test_an_unknown_certificate_is_refused(any_redis):
    with pytest.raises(StorageError, match="certificate"):
        ping(re.sub(r"\?.*", "", any_redis))


@pytest.mark.parametrize("url", ["redis://:hunter2", "hunter2", "redis://:77/hunter2@127.0.0.1", "redis://hunter2#@x"])
def test_a_malformed_url_is_not_shown(url):
    with pytest.raises(InputError) as refusal:
        Connection(url, "shop")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
