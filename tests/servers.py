"""Every kind of server that a model can be published to, each with a password."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis
import trustme

from tests.ports import free_port
from tests.support import RedisServer, eventually, program
from w2v_stream.runtime.local import Child

# `make test-servers` installs Redis 8 and Valkey in this folder. Tests on them have the mark `servers`.
SERVERS = Path(os.environ.get("TEST_SERVERS", Path(__file__).parent.parent / ".servers"))
PASSWORD = RedisServer.password
KINDS = ["redis", "tls", "cluster", *(pytest.param(kind, marks=pytest.mark.servers) for kind in ("redis8", "valkey"))]


def installed(package):
    found = shutil.which(package, path=SERVERS / package / "bin")
    assert found, f"{package} is missing from {SERVERS}: `make test-servers` installs it"
    return found


@contextmanager
def running(kind, folder):
    """The URL of a server: "redis", "tls", "cluster" (three nodes, with TLS), "redis8" or "valkey"."""
    package = {"redis8": "redis-server", "valkey": "valkey-server"}.get(kind)
    server, has_tls = installed(package) if package else program("redis-server"), kind in ("tls", "cluster")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    with ExitStack() as stack:
        urls, addresses = [], []
        for node in range(3 if kind == "cluster" else 1):
            port, bus = free_port(), free_port()
            options = {"bind": "127.0.0.1", "port": port, "requirepass": PASSWORD, "save": "", "dir": folder}
            if has_tls:
                options |= {"port": 0, "tls-port": port, "tls-auth-clients": "no", "tls-ca-cert-file": "ca.pem"}
                options |= {"tls-cert-file": "server.pem", "tls-key-file": "server.pem"}
            if kind == "cluster":
                options |= {"cluster-enabled": "yes", "cluster-config-file": f"{node}.conf", "cluster-port": bus}
                options |= {"tls-cluster": "yes", "cluster-announce-ip": "127.0.0.1"}
            flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
            child = stack.enter_context(Child(kind, [server, *flags], folder / f"{node}.log", {}))
            eventually(lambda child=child: child.check() or "Ready to accept" in child.output())
            address = f":{PASSWORD}@127.0.0.1:{port}"
            urls.append(f"rediss://{address}?ssl_ca_certs={folder / 'ca.pem'}" if has_tls else f"redis://{address}")
            addresses.append(("127.0.0.1", port, bus))
        if kind == "cluster":
            _join([stack.enter_context(redis.Redis.from_url(url)) for url in urls], addresses[0])
        yield urls[0]


def _join(nodes, first):
    for at, node in enumerate(nodes):
        node.execute_command("CLUSTER", "ADDSLOTSRANGE", 16384 * at // 3, 16384 * (at + 1) // 3 - 1)
        node.execute_command("CLUSTER", "MEET", *first)
    eventually(lambda: all(node.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes))
