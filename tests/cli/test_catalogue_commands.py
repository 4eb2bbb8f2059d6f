def test_search_and_filters_from_files(run, refusal, tmp_path):
    events, items, model = tmp_path / "events.csv", tmp_path / "items.csv", tmp_path / "model"
    events.write_text("session,event,item\n1,search,Sea View\n1,view,a\n1,view,b\n1,view,c\n")
    items.write_text("id,title,price\na,Red \x1b[31m,5\nb,Hut,50\nc,Inn,\n")
    run("train", events, "--items", items, "--out", model)

    (found,) = run("search", model, "sea", "view", "--where", "price=10..", "--attributes", "--json")["items"]
    assert (found["id"], found["attributes"]) == ("b", {"title": "Hut", "price": 50})
    header, line = run("recommend", model, "--attributes", "--allow", "a", "b", "--deny", "b").splitlines()
    assert header.split() == ["item", "score", "price", "title"]
    assert line.endswith(r"Red \x1b[31m")
    assert "NAME=MIN..MAX" in refusal("similar", model, "a", "--where", "price<=5")
    assert "NAME=VALUE" in refusal("features", model, "a", "--history", "b")
    assert "events.csv exists" in refusal("sample", tmp_path)

    items.write_text("id,hidden\na,perhaps\n")
    assert "items.csv: line 2" in refusal("train", events, "--items", items, "--out", tmp_path / "other")
    assert not (tmp_path / "other").exists()
