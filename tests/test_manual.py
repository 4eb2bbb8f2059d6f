"""The manual's examples and links.

Python runs, and so do `curl` and the commands that work on files. Commands that need a running system are parsed.
"""

import re
import shlex
import shutil
import subprocess
from glob import glob
from pathlib import Path

import cyclopts
import polars as pl
import pytest
from gensim.test.utils import datapath

from tests.support import RedisServer, Service, eventually
from w2v_stream import Item2Vec
from w2v_stream.cli import main
from w2v_stream.events.simulator import Marketplace
from w2v_stream.learning.settings import ModelSettings
from w2v_stream.runtime.local import EMBEDDED_API_VERSION
from w2v_stream.storage.folder import ModelFolder
from w2v_stream.storage.redis_store import RedisStore

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("services/*/*.md"))]
WITH_A_TEST_OF_THEIR_OWN = {"gensim.md", "marketplace.md"}
ON_FILES = {"inspect", "train", "similar", "recommend", "evaluate", "export", "sample", "score"}
TOO_MUCH = {"--tune", "--ray", "--learners"}  # these have tests of their own
WRITE_KEY = "a-write-key-for-the-manual"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples take for granted."""
    folder, market = tmp_path_factory.mktemp("manual"), Marketplace(listings=100)
    events = pl.from_arrow(market.events(5000))
    events.write_parquet(folder / "events.parquet")
    for name in ("clicks.csv", "log.csv", "history.csv"):
        events.write_csv(folder / name)
    events.write_csv(folder / "clicks-1.csv.gz", compression="gzip")
    pl.from_arrow(market.listings).write_csv(folder / "items.csv")
    edges = events.select(source="item_id", target=pl.col("item_id").shift(fill_value="L0")).head(500)
    edges.write_csv(folder / "edges.txt", separator=" ", include_header=False)
    edges.write_csv(folder / "edges.csv.gz", compression="gzip")
    for name, source in {
        "corpus.txt": "lee_background.cor",
        "questions-words.txt": None,
        "wordsim353.tsv": None,
    }.items():
        shutil.copy(datapath(source or name), folder / name)
    Item2Vec().update_items(market.listings).learn(events).save(folder / "my-model")
    return folder


@pytest.fixture(scope="module")
def addresses(files, embedded, tmp_path_factory):
    """The manual's addresses, and those of the servers that stand for them."""
    with RedisServer(folder := tmp_path_factory.mktemp("servers")) as redis:
        RedisStore(redis.url, "default").publish(*ModelFolder(files / "my-model").snapshots.read())
        variables = {"kafka_servers": embedded, "kafka_api_version": EMBEDDED_API_VERSION, "api_write_key": WRITE_KEY}
        with Service(["serve", files / "my-model"], folder / "log", variables) as api:
            eventually(lambda: api.get("/readyz").is_success)
            yield {"redis://127.0.0.1:6379": redis.url, "127.0.0.1:8000": f"127.0.0.1:{api.port}"}


def blocks_of(text):
    return re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)


def run_command(line, monkeypatch):
    program, *words = shlex.split(re.sub(r" (>|&$|\|).*", "", line), comments=True) or [""]
    if program == "curl" and any("/v1/" in word for word in words):
        subprocess.run(["curl", "--silent", "--fail-with-body", "--noproxy", "*", *words], check=True)
    elif program == "make":
        assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
    elif program == "w2v-stream":
        with monkeypatch.context() as patch:
            if words[0] not in ON_FILES or TOO_MUCH & {*words}:
                patch.setattr(cyclopts.App, "__call__", cyclopts.App.parse_args)
            main([name for word in words for name in glob(word) or [word]])  # noqa: PTH207


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page.read_text()) and page.name not in WITH_A_TEST_OF_THEIR_OWN],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_run(page, files, addresses, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    text = re.sub(r"\b(ITEM|NODE)\b", "L0", page.read_text()).replace("$W2V_API_WRITE_KEY", WRITE_KEY)
    for written, real in addresses.items():
        text = text.replace(written, real)
    names = {"snapshot": Item2Vec.load("my-model").snapshot(), "sentences": [["a", "b"]] * 9}
    for language, code in blocks_of(text):
        if language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_command(line, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_manual_names_every_setting_of_the_model():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in ModelSettings.model_fields if f"`{name}`" not in manual] == []
