import pytest

from tests.deploy.containers import Image
from tests.ports import free_port
from w2v_stream.runtime.local import embedded_broker


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """Nothing that runs from it may write into it, since a container's root is read-only."""

    def files():
        return {path: path.stat().st_mtime_ns for path in built.installed.rglob("*")}

    built = Image(tmp_path_factory.mktemp("image"))
    before = files()
    yield built
    assert not files().items() ^ before.items()


@pytest.fixture
def swaps():
    """Loopback addresses for those in the deployment files. The broker is new, since their topics have fixed names."""
    with embedded_broker() as broker:
        yield {"kafka:19092": broker, "0.0.0.0": "127.0.0.1", "9108": free_port(), "8000": free_port()}
