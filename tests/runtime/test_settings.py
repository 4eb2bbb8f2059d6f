import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from w2v_stream.errors import InputError
from w2v_stream.runtime.settings import ApiSettings, LearnerSettings, Settings, load_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "config.toml").write_text(text)
        return tmp_path / "config.toml"

    return write


def test_flags_win_over_variables_which_win_over_the_file(config, monkeypatch):
    monkeypatch.setenv("W2V_MODEL_WINDOW", "7")
    monkeypatch.setenv("W2V_MODEL_MIN_COUNT", "7")
    path = config("\ufeff[model]\r\ndim = 3\r\nwindow = 3\r\nmin_count = 3\r\n")
    model = load_settings(path, model={"min_count": 9, "dim": None}).model
    assert model.model_dump(exclude_unset=True) == {"dim": 3, "window": 7, "min_count": 9}


def test_variables_are_taken_as_text(monkeypatch):
    variables = {"KAFKA_TOPICS": "clicks, 2027", "API_KEY": "1234567890123456", "COLUMNS_ITEM": "007", "NAME": "1"}
    for name, value in variables.items():
        monkeypatch.setenv(f"W2V_{name}", value)
    settings = load_settings()
    assert settings.kafka.topics == ["clicks", "2027"]
    assert (settings.api.key.get_secret_value(), settings.columns.item, settings.name) == (
        "1234567890123456",
        "007",
        "1",
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[kafka]\ntopic = 'a'", "unknown setting 'kafka.topic'"),
        ("[kafak]\ntls = true", "unknown setting 'kafak'"),
        ("_env_file = 'x'", "unknown setting '_env_file'"),
        ("kafka = 3", "bad setting 'kafka'"),
        ("[kafka]\nservers = 'broker'", "HOST:PORT"),
        ("[kafka]\nusername = 'me'", "go together"),
        ("name = 'a:b'", "bad setting 'name'"),
        ("[api\n", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_named(config, text, named):
    with pytest.raises(InputError, match=re.escape(named)):
        load_settings(config(text), kafka={"group": None})


@pytest.mark.parametrize(
    ("variable", "named"), [("W2V_KAFAK_TLS", "KAFAK"), ("W2V_API_KYE", "api.kye"), ("W2V_API", "API")]
)
def test_a_misspelt_variable_is_named(monkeypatch, variable, named):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(InputError, match=named):
        load_settings()


def test_secrets_are_not_shown():
    with pytest.raises(InputError) as refusal:
        load_settings(api={"key": "hunter2"}, kafka={"password": "hunter2"})
    settings = load_settings(api={"key": "hunter2" * 3}, redis={"url": "redis://:hunter2@host"})
    assert "hunter2" not in f"{refusal.value} {settings!r}"


@pytest.mark.parametrize("service", ["learner", "api"])
def test_the_annotated_configs_load_with_their_commented_lines_too(service, config, monkeypatch):
    path = ROOT / "services" / service / "config.toml"
    assert load_settings(path).redis.url is not None
    if service == "learner":
        monkeypatch.setenv("W2V_KAFKA_PASSWORD", "secret")
    uncommented = load_settings(config(re.sub(r"(?m)^# (?!tls_ca)(\w+ = )", r"\1", path.read_text())))
    assert (uncommented.api, uncommented.learner) == (ApiSettings(), LearnerSettings())


def test_the_manual_names_every_setting_of_the_services():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    sections = {
        name: field.default for name, field in Settings.model_fields.items() if name not in ("model", "columns")
    }
    names = [
        f"{name}.{key}" if key else name
        for name, section in sections.items()
        for key in (type(section).model_fields if isinstance(section, BaseModel) else [""])
    ]
    assert [name for name in names if f"`{name}`" not in manual] == []
