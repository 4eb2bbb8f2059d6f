"""deploy/compose.yml as Compose reads it, and its services as plain processes."""

import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.deploy.containers import Container, bearing, mount, run, swapped, tool
from tests.deploy.monitoring import ROOT, SERVICES, Prometheus, rules_of
from tests.ports import free_port
from tests.support import eventually, program
from w2v_stream.runtime.local import Child
from w2v_stream.storage.folder import ModelFolder

pytestmark = pytest.mark.deploy


def read(env_file, **options):
    flags = ["--file", ROOT / "deploy/compose.yml", "--env-file", env_file]
    return tool("docker-compose", *flags, "config", "--format", "json", **options)


def make_passwords(folder):
    (folder / "deploy").mkdir(exist_ok=True)
    run("make", "--directory", folder, "--file", ROOT / "Makefile", "deploy/.env")
    return dict(line.split("=") for line in (folder / "deploy/.env").read_text().split())


def mounts_of(service):
    binds = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
    return {bind["target"]: Path(bind["source"]).read_text() for bind in binds}


@pytest.fixture
def passwords(tmp_path):
    return make_passwords(tmp_path)


@pytest.fixture
def project(passwords, tmp_path):
    return json.loads(read(tmp_path / "deploy/.env").stdout)


def test_passwords_are_private_random_and_kept(passwords, tmp_path):
    assert len(set(passwords.values())) == 4
    assert (tmp_path / "deploy/.env").stat().st_mode & 0o077 == 0
    assert make_passwords(tmp_path) == passwords


def test_it_does_not_start_without_each_password(passwords):
    refusal = read(os.devnull, check=False)
    assert refusal.returncode != 0
    assert set(re.findall(r"(\w+) is missing a value: run make deploy/.env", refusal.stderr)) == passwords.keys()


def test_services_are_confined(project):
    for service in project["services"].values():
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert service["cap_drop"] == ["ALL"]
        assert service.get("read_only", False) == ("build" in service)
        if "build" in service:  # only an engine would say that it cannot write these into a read-only container
            assert not service.keys() & {"configs", "secrets"}


def test_grafana_is_pointed_at_prometheus_and_the_dashboard(project):
    grafana = project["services"]["grafana"]
    files = {path: yaml.safe_load(text) for path, text in mounts_of(grafana).items()}
    (source,) = files["/etc/grafana/provisioning/datasources/w2v-stream.yml"]["datasources"]
    (provider,) = files["/etc/grafana/provisioning/dashboards/w2v-stream.yml"]["providers"]
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert source["url"] == f"http://prometheus:{project['services']['prometheus']['ports'][0]['target']}"
    assert Path(home).parent == Path(provider["options"]["path"])
    assert files[home]["panels"]


def test_the_topics_in_use_are_created(project):
    (script,) = project["services"]["topics"]["command"]
    run("sh", "-n", input=script.replace("$$", "$"))
    used = re.findall(r"topic (\w+)", " ".join(project["services"]["simulator"]["command"]))
    assert re.findall(r"--topic (\w+)", script) == used


def test_the_services_recommend_and_are_scraped(project, passwords, image, swaps, tmp_path):
    services, redis_port = project["services"], free_port()
    swaps |= {
        "redis:6379": f"127.0.0.1:{redis_port}",
        "learner:9108": f"127.0.0.1:{swaps['9108']}",
        "api:8000": f"127.0.0.1:{swaps['8000']}",
        **{path: f"{tmp_path}{path}" for path in ("/etc/redis.conf", "/etc/prometheus", "/run/secrets")},
        # The config files name servers on this machine, which must not be reached if a variable fails to win.
        **dict.fromkeys(["127.0.0.1:9092", "127.0.0.1:6379"], f"127.0.0.1:{free_port()}"),
    }
    (config,), (secret,) = services["redis"]["configs"], services["prometheus"]["secrets"]
    files = {config["target"]: project["configs"][config["source"]]["content"]} | mounts_of(services["prometheus"])
    files[secret["target"]] = passwords[project["secrets"][secret["source"]]["environment"]]
    mount(files, tmp_path, swaps)
    run(program("promtool"), "check", "config", "--lint-fatal", tmp_path / "etc/prometheus/prometheus.yml")

    with ExitStack() as stack:

        def start(name):
            settings = services[name]["command"], services[name].get("environment", {}), mounts_of(services[name])
            return stack.enter_context(Container(image, tmp_path / name, *settings, swaps))

        server, *arguments = (swapped(word, swaps) for word in services["redis"]["command"])
        arguments += ["--bind", "127.0.0.1", "--port", str(redis_port), "--dir", str(tmp_path)]
        stack.enter_context(Child("Redis", [program(server), *arguments], tmp_path / "redis.log", {}))
        prometheus = stack.enter_context(Prometheus(tmp_path / "etc/prometheus/prometheus.yml", tmp_path))
        learner, api, simulator = map(start, ["learner", "api", "simulator"])

        def recommended():
            simulator.check()
            asked = {"session": ["L1"], "attributes": True}
            answer = api.answers(8000, "/v1/recommend", json=asked, headers=bearing(passwords["STACK_API_KEY"]))
            return answer.json()["items"]

        assert " in " in eventually(recommended)[0]["attributes"]["title"]
        written = api.answers(8000, "/v1/events", json=["L1", "L2"], headers=bearing(passwords["STACK_WRITE_KEY"]))
        assert written.json()["accepted"] == 2
        eventually(lambda: learner.passes(services["learner"]["healthcheck"]["test"][1:]))
        eventually(lambda: api.passes(services["api"]["healthcheck"]["test"][1:]))
        eventually(lambda: prometheus.values('up{job=~"w2v-(learner|api)"}') == [1, 1])
        loaded = {rule["name"] for group in prometheus.ask("rules")["groups"] for rule in group["rules"]}
        assert loaded == {rule["alert"] for service in SERVICES for rule in rules_of(service)}

        assert [container.stop() for container in (simulator, api, learner)] == [0, 0, 0]
        assert ("learner", "/data") in [
            (volume["source"], volume["target"]) for volume in services["learner"]["volumes"]
        ]
        assert ModelFolder(learner.data / "model").checkpoints()
        assert list(image.kernels.iterdir())
        assert not any(password in c.output() for password in passwords.values() for c in (learner, api))
