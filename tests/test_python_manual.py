import re
from pathlib import Path

import pytest

from w2v_stream.learning.settings import ModelSettings

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_first_example_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("[('")


def test_the_manual_names_every_setting_of_the_model():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in ModelSettings.model_fields if f"`{name}`" not in manual] == []
