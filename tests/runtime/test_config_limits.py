import pytest

from w2v_stream.errors import InputError
from w2v_stream.runtime.settings import load_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [("#" * 100_000, "65,536 characters"), ("a." * 30_000 + "a = 1", "200 dots"), ("a = " + "[" * 30_000, "recursion")],
    ids=["long", "dotted", "nested"],
)
def test_a_config_past_a_limit_is_refused(tmp_path, text, message):
    (path := tmp_path / "config.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_settings(path)
