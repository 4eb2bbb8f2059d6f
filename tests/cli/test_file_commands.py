import os
import subprocess
import sys

import pytest

from w2v_stream import Item2Vec
from w2v_stream.cli import main

GROUPS = [["tent", "stove", "mat"], ["pen", "ink", "[b]\x1b[31mpad"]]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "clicks.csv"
    rows = [f"{n},{GROUPS[n % 2][(n + step) % 3]},{1700000000 + n}\n" for n in range(400) for step in range(3)]
    path.write_text("visit,thing,time\n" + "".join(rows) + "400,,1700000400\n")
    return [str(path), "--session", "visit", "--item", "thing"]


@pytest.fixture(scope="module")
def model(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    main(["train", *log, "--out", str(folder), "--dim", "32"])
    return folder


def test_inspect_counts_what_it_read(run, log):
    summary = run("inspect", *log, "--json")
    assert [summary[name] for name in ("events", "sessions", "items", "skipped")] == [1200, 400, 6, 1]
    assert (summary["first_ts"], summary["last_ts"]) == (1700000000000, 1700000399000)
    assert summary["mapping"] == {"item": "thing", "session": "visit", "time": "time"}
    assert "2023-11-14T22:13:20.000Z" in run("inspect", *log)


def test_similar_finds_the_group(run, model):
    assert {item["id"] for item in run("similar", model, "tent", "-k", 2, "--json")["items"]} == {"stove", "mat"}


def test_recommend_explains_itself(run, model):
    (item,) = run("recommend", model, "tent", "stove", "-k", 1, "--explain", "--json")["items"]
    assert item["id"] == "mat"
    assert all(signal in run("recommend", model, "tent", "--explain") for signal in item["signals"])
    assert item["signals"]


def test_ids_reach_the_terminal_as_text(run, model):
    assert "[b]\\x1b[31mpad" in run("similar", model, "pen")


def test_flags_win_over_variables_and_variables_over_the_file(run, log, tmp_path, monkeypatch):
    config = tmp_path / "w2v.toml"
    config.write_text('[model]\ndim = 32\nseed = 1\nwindow = 1\n[columns]\nitem = "thing"\nsession = "wrong"\n')
    monkeypatch.setenv("W2V_MODEL_SEED", "2")
    monkeypatch.setenv("W2V_MODEL_WINDOW", "2")
    run("train", log[0], "--config", config, "--session", "visit", "--window", 3, "--out", tmp_path / "model")
    settings = Item2Vec.load(tmp_path / "model").settings
    assert (settings.dim, settings.seed, settings.window) == (32, 2, 3)


def test_an_empty_log_leaves_the_model_alone(refusal, model, tmp_path):
    (tmp_path / "empty.csv").write_text("session,item\n1,null\n")
    before = {path: path.read_bytes() for path in model.iterdir()}
    assert "no usable event" in refusal("train", tmp_path / "empty.csv", "--out", model)
    assert {path: path.read_bytes() for path in model.iterdir()} == before


def test_a_folder_of_other_files_is_refused_before_any_reading(refusal, tmp_path):
    (tmp_path / "thesis.txt").touch()
    assert "thesis.txt" in refusal("train", "missing.csv", "--out", tmp_path)


def test_mistakes_get_one_line(refusal, log, model, tmp_path):
    assert "'hammock'" in refusal("similar", model, "hammock")
    assert "k must be" in refusal("similar", model, "tent", "-k", 0)
    assert "no snapshot" in refusal("recommend", tmp_path, "tent")
    assert "No such file" in refusal("inspect", tmp_path / "missing.csv")
    assert "not a file" in refusal("inspect", tmp_path)
    assert "--item" in refusal("inspect", log[0])
    assert "encoding" in refusal("inspect", *log, "--encoding", "klingon")
    assert "error: --dim: " in refusal("train", *log, "--out", tmp_path, "--dim", 0)
    assert "--out" in refusal("train", *log)
    assert "trian" in refusal("trian")


def test_ctrl_c_is_quiet(log, monkeypatch, capsys):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("w2v_stream.events.files.check", interrupt)
    with pytest.raises(SystemExit, match="130"):
        main(["inspect", *log])
    assert capsys.readouterr() == ("", "")


def test_a_closed_pipe_is_quiet(log):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "w2v_stream", "inspect", *log], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 141
    assert done.stderr.decode() == f"warning: skipped 1 at {log[0]}:1202: no item id (see --item)\n"
