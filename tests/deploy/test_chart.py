"""The Helm chart as Helm renders it, and its pods as plain processes."""

import json
import re
import tomllib

import pytest
import yaml
from pydantic import BaseModel

from tests.deploy.containers import Container, bearing, run, tool
from tests.deploy.monitoring import DASHBOARD, ROOT, SERVICES, rules_of
from tests.support import eventually, program
from w2v_stream.runtime.settings import Settings, load_settings
from w2v_stream.storage.folder import ModelFolder

pytestmark = pytest.mark.deploy

CHART = ROOT / "deploy/helm"
NEEDED = {"image": "w2v-stream:0.1.0", "secret": "keys", "config.kafka.servers": ["kafka:19092"]}
EVERYTHING = NEEDED | {
    "tlsSecret": "certificates",
    "learner.storageClass": "fast",
    "pod.nodeSelector": {"pool": "models"},
    "monitoring": {"enabled": True, "dashboard": True, "labels": {"release": "prometheus"}},
}
SECRET_SETTINGS = [
    f"{section}.{name}"
    for section, field in Settings.model_fields.items()
    if isinstance(field.default, BaseModel)
    for name, setting in type(field.default).model_fields.items()
    if "SecretStr" in str(setting.annotation)
]


def helm(*arguments, values, **options):
    flags = [f"--set-json={name}={json.dumps(value)}" for name, value in values.items()]
    return tool("helm", *arguments, "--namespace", "shop", *flags, **options)


def rendered(values, chart=CHART):
    documents = yaml.safe_load_all(helm("template", "recs", chart, values=values).stdout)
    return {(document["kind"], document["metadata"]["name"]): document for document in documents}


def pods_of(objects):
    return [objects[key]["spec"]["template"] for key in [("StatefulSet", "recs-learner"), ("Deployment", "recs-api")]]


@pytest.mark.parametrize("values", [NEEDED, EVERYTHING], ids=["needed", "everything"])
def test_it_is_valid(values, tmp_path):
    helm("lint", "--strict", CHART, values=values)
    built_in = [document for document in rendered(values).values() if "coreos" not in document["apiVersion"]]
    (tmp_path / "objects.yaml").write_text(yaml.dump_all(built_in))
    validated = run(program("kubernetes-validate"), "--strict", tmp_path / "objects.yaml")
    assert validated.stdout.count("passed for resource") == len(built_in)


def test_the_values_in_the_manual_give_valid_settings():
    (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    config = rendered(yaml.safe_load(example))["ConfigMap", "recs-config"]["data"]["config.toml"]
    assert load_settings(**tomllib.loads(config)).kafka.topics == ["clicks"]


@pytest.mark.parametrize("name", NEEDED)
def test_a_missing_value_is_named(name):
    refusal = helm("template", CHART, values={key: NEEDED[key] for key in NEEDED.keys() - {name}}, check=False)
    assert refusal.returncode != 0
    assert f"set {name} to" in refusal.stderr


@pytest.mark.parametrize("setting", SECRET_SETTINGS)
def test_a_secret_setting_comes_only_from_the_secret(setting):
    variable = f"W2V_{setting.replace('.', '_').upper()}"
    refusal = helm("template", CHART, values=NEEDED | {f"config.{setting}": "a-password"}, check=False)
    assert refusal.returncode != 0
    assert variable in refusal.stderr
    assert "a-password" not in refusal.stdout + refusal.stderr
    variables = [entry for pod in pods_of(rendered(NEEDED)) for entry in pod["spec"]["containers"][0]["env"]]
    assert {entry["valueFrom"]["secretKeyRef"]["key"] for entry in variables if entry["name"] == variable} == {variable}


def test_pods_are_confined_and_found_by_their_selectors():
    objects = rendered(EVERYTHING | {"pod.enableServiceLinks": True})
    for service, pod in zip(SERVICES, pods_of(objects), strict=True):
        spec, (container,) = pod["spec"], pod["spec"]["containers"]
        assert spec["enableServiceLinks"] is False
        assert spec["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}
        claims = {"data"} if service == "learner" else set()
        assert {mount["name"] for mount in container["volumeMounts"]} - {v["name"] for v in spec["volumes"]} == claims
        for (kind, name), document in objects.items():
            if name == f"recs-{service}" and kind != "PrometheusRule":
                selector = document["spec"]["selector"]
                assert selector.get("matchLabels", selector) == pod["metadata"]["labels"]


def test_the_packaged_chart_has_the_dashboard_and_the_rules_for_its_own_jobs(tmp_path):
    tool("helm", "package", CHART, "--destination", tmp_path)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    objects = rendered(EVERYTHING, tmp_path / f"w2v-stream-{version}.tgz")
    assert json.loads(objects["ConfigMap", "recs-dashboard"]["data"]["w2v-stream.json"]) == DASHBOARD
    for service in SERVICES:
        spec = objects["PrometheusRule", f"recs-{service}"]["spec"]
        assert ("PodMonitor", f"recs-{service}") in objects
        expected = [rule | {"expr": rule["expr"].replace('"w2v-', '"shop/recs-')} for rule in rules_of(service)]
        assert spec["groups"][0]["rules"] == expected


def test_the_pods_pass_their_probes_and_recommend(image, swaps, redis, tmp_path):
    objects = rendered(NEEDED | {"config.model.max_items": 2_000_000, "config.columns.item": "sku"})
    secret = {"W2V_REDIS_URL": redis.url, "W2V_API_KEY": "r" * 16, "W2V_API_WRITE_KEY": "w" * 16}
    learner_spec, api_spec = (pod["spec"]["containers"][0] for pod in pods_of(objects))

    def start(spec):
        variables = {entry["name"]: entry["value"] for entry in spec["env"] if "value" in entry}
        for entry in spec["env"]:
            if (source := entry.get("valueFrom", {}).get("secretKeyRef")) and (
                source["key"] in secret or not source["optional"]
            ):
                variables[entry["name"]] = secret[source["key"]]
        (folder,) = (mount["mountPath"] for mount in spec["volumeMounts"] if mount["name"] == "config")
        files = {f"{folder}/{name}": text for name, text in objects["ConfigMap", "recs-config"]["data"].items()}
        return Container(image, tmp_path / spec["name"], spec["args"], variables, files, swaps)

    with start(learner_spec) as learner, start(api_spec) as api:
        events = [{"session_id": visit, "sku": sku} for visit in range(50) for sku in ("tent", "stove")]
        api.answers(8000, "/v1/events", json=events, headers=bearing(secret["W2V_API_WRITE_KEY"]))
        for container, spec in [(learner, learner_spec), (api, api_spec)]:
            ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
            for probe in (spec[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")):
                container.answers(ports[probe["port"]], probe["path"], headers={"host": "the-pod"})

        asked = {"json": {"session": ["tent"]}, "headers": bearing(secret["W2V_API_KEY"])}
        items = eventually(lambda: api.answers(8000, "/v1/recommend", **asked).json()["items"])
        assert items[0]["id"] == "stove"
        assert [api.stop(), learner.stop()] == [0, 0]
        assert ModelFolder(learner.data / "model").checkpoints()
