import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest


def check_isolation():
    """Left to itself, Ray asks cloud metadata addresses where it runs, and listens on a routable address."""
    links = json.loads(subprocess.run(["ip", "-json", "address"], capture_output=True, check=True).stdout)
    is_isolated = (
        [link["ifname"] for link in links if link["addr_info"] or "UP" in link["flags"]] == ["lo"]
        and (Path.home() / "ray_bootstrap_config.yaml").exists()
        and os.environ.get("RAY_USAGE_STATS_ENABLED") == os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0"
    )
    assert is_isolated, "Ray is started only through scripts/isolated.sh, as `make test-distributed` does"


@pytest.fixture(scope="session")
def cluster():
    """The address of a local Ray cluster, which claims six CPUs."""
    check_isolation()
    import ray

    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long a path for Ray's sockets
        options = {"num_cpus": 6, "object_store_memory": 300 << 20, "_temp_dir": folder}
        try:
            yield ray.init(address="local", include_dashboard=False, **options).address_info["gcs_address"]
        finally:
            ray.shutdown()
