"""The KubeRay example, as far as it can be checked without a cluster. Nothing is started."""

import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import program
from w2v_stream.runtime.settings import load_settings

pytestmark = pytest.mark.deploy

CLUSTER, *OTHERS = yaml.safe_load_all((Path(__file__).parents[2] / "deploy/kuberay/cluster.yaml").read_text())
HEAD, (WORKERS,) = CLUSTER["spec"]["headGroupSpec"], CLUSTER["spec"]["workerGroupSpecs"]
(KEEPER,), (LEARNER,) = (group["template"]["spec"]["containers"] for group in (HEAD, WORKERS))


def test_the_pods_and_the_other_objects_are_valid(tmp_path):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}}
    objects = [*OTHERS, *(pod | {"spec": group["template"]["spec"]} for group in (HEAD, WORKERS))]
    (file := tmp_path / "objects.yaml").write_text(yaml.dump_all(objects))
    done = subprocess.run([program("kubernetes-validate"), "--strict", file], capture_output=True, text=True)
    assert done.stdout.count("passed for resource") == len(objects), done.stdout + done.stderr


def test_ray_parses_the_flags_and_its_ports_are_those_probed():
    from ray.scripts.scripts import start

    (line,) = [line for line in KEEPER["args"][0].splitlines() if line.startswith("ray start ")]
    head = start.make_context("start", shlex.split(line)[2:]).params
    worker = start.make_context("start", [f"--{k}={v}" for k, v in WORKERS["rayStartParams"].items()]).params
    assert (head["num_cpus"], head["port"]) == (0, KEEPER["readinessProbe"]["tcpSocket"]["port"])
    assert worker["node_manager_port"] == LEARNER["readinessProbe"]["tcpSocket"]["port"]


def test_the_keepers_variables_are_settings_that_the_pods_can_meet(monkeypatch):
    for variable in KEEPER["env"]:
        if variable["name"].startswith("W2V_"):
            monkeypatch.setenv(variable["name"], variable.get("value", "redis://redis"))
    settings = load_settings()
    assert settings.ray.address == "auto"
    assert settings.ray.learners <= WORKERS["replicas"] * int(WORKERS["rayStartParams"]["num-cpus"])
    assert settings.learner.metrics_port == KEEPER["startupProbe"]["httpGet"]["port"]
