import json
import re
import sys
from html.parser import HTMLParser

import pyarrow.csv
import pytest

from w2v_stream.cli import main
from w2v_stream.runtime.settings import load_settings

QUICK = ["--cases", "500", "--steps", "5", "--item", "listing"]


@pytest.fixture
def file(tmp_path, stays):
    path = tmp_path / "<img src=x onerror=alert(1)> & {{ 7 }}.csv"
    pyarrow.csv.write_csv(stays.rename_columns({"item_id": "listing"}), path)
    return str(path)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_table_has_a_row_for_each_recommender_and_says_which_are_refit(file, capsys):
    main(["evaluate", file, *QUICK, "--k", "10"])
    output = capsys.readouterr().out
    assert re.search(r"Recall@10 +MRR@10 +NDCG@10 +Coverage", output)
    rows = re.findall(r"^(\w[a-zA-Z ]+?)(?: +0\.\d{3} ±0\.\d{3}){4}", output, re.MULTILINE)
    assert rows == [
        "full recommender",
        "vectors alone",
        "trending",
        "sequential rules",
        "PPMI with SVD",
        "GloVe",
        "gensim",
    ]
    assert "Refit about every 1,500 events: PPMI with SVD, GloVe, gensim." in output


def test_the_report_stands_alone_and_shows_the_printed_figures(file, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    report = tmp_path / "report.html"
    main(["evaluate", file, *QUICK, "--json", "--repeats", "--window", "3", "--report", str(report)])
    summary, page = json.loads(capsys.readouterr().out), Page(report.read_text(encoding="utf-8"))

    assert (summary["cases"], summary["settings"]["repeats"], summary["settings"]["model"]["window"]) == (500, True, 3)
    assert "gensim" not in summary["scores"]
    assert all(f"{scores['mrr']['value']:.3f}" in page.texts for scores in summary["scores"].values())
    assert "Evaluation of <img src=x onerror=alert(1)> & {{ 7 }}.csv" in page.texts
    assert "img" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_tuning_prints_a_config_that_loads(file, tmp_path, capsys):
    (start := tmp_path / "start.toml").write_text("[model]\nsession_gap_minutes = 45\nbuckets.price = [50, 100]\n")
    main(["evaluate", file, *QUICK, "--tune", "--tune-seconds", "0.001", "--config", str(start)])
    (config := tmp_path / "tuned.toml").write_text(capsys.readouterr().out, encoding="utf-8")
    assert load_settings(config) == load_settings(start)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--report", "log.csv"], "ends in .html"),
        (["--report", "missing/report.html"], "folder that exists"),
        (["--report", "report.html", "--tune"], "do not go together"),
        (["--k", "0"], "greater than or equal to 1"),
        (["--session-gap-minutes", "0.001"], "too little to judge"),
    ],
)
def test_a_mistake_gets_one_line(file, capsys, flags, message):
    with pytest.raises(SystemExit):
        main(["evaluate", file, *QUICK, *flags])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
