"""The API as a process, serving a model folder."""

import re
import socket
import time

import httpx
import pytest

from tests.support import PATIENCE_SECONDS, Service, check_metrics, eventually
from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace
from w2v_stream.storage.report import Report
from w2v_stream.storage.snapshots import FolderStore

ODD_ID = "a/b?c=d &é"
KEY = "a-key-of-sixteen-or-more"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    Item2Vec().learn(Marketplace(listings=300).events(5000)).learn([[ODD_ID, "42", "L1"]]).save(path)
    return path


@pytest.fixture(scope="module")
def snapshot(folder):
    return Item2Vec.load(folder).snapshot()


@pytest.fixture(scope="module")
def api(folder, tmp_path_factory):
    with Service(["serve", folder], tmp_path_factory.mktemp("api") / "log", {}) as service:
        eventually(lambda: service.get("/readyz").is_success)
        with httpx.Client(base_url=f"http://127.0.0.1:{service.port}", trust_env=False) as client:
            yield client


def pairs(response):
    return [(item["id"], item["score"]) for item in response.raise_for_status().json()["items"]]


def test_answers_are_the_snapshots(api, snapshot, folder):
    session = ["L1", "unknown", 42]
    answer = api.get("/v1/similar", params={"item": ODD_ID, "k": 3})
    assert pairs(answer) == snapshot.similar(ODD_ID, 3)
    assert answer.json()["generation"] == FolderStore(folder).head().generation
    assert pairs(api.post("/v1/recommend", json={"session": session})) == snapshot.recommend(session)
    assert pairs(api.post("/v1/recommend", json={"session": []})) == snapshot.trending(20)
    repeated = api.post("/v1/recommend", json={"session": session, "k": 400, "repeats": True})
    assert pairs(repeated) == snapshot.recommend(session, 400, repeats=True)
    ranked = api.post("/v1/rank", json={"candidates": ["L2", "L3", "new"], "session": session})
    assert pairs(ranked) == snapshot.rank(["L2", "L3", "new"], session)
    assert api.get("/v1/vector", params={"item": "42"}).json()["vector"] == snapshot.vector("42").tolist()


def test_batches_and_exact_answers_are_the_snapshots(api, snapshot):
    def lists(route, **body):
        results = api.post(f"/v1/{route}/batch", json=body).raise_for_status().json()["results"]
        return [items and [(item["id"], item["score"]) for item in items] for items in results]

    assert lists("similar", items=[42, "?"], k=3, deny=["L1"]) == [snapshot.similar("42", 3, deny=["L1"]), None]
    assert lists("recommend", sessions=[["L1", 42], []]) == [snapshot.recommend(["L1", "42"]), snapshot.trending()]
    assert lists("similar", items=[]) == []
    assert pairs(api.get("/v1/similar?item=L1&exact=true")) == snapshot.similar("L1")
    assert pairs(api.post("/v1/recommend", json={"session": ["L1"], "exact": True})) == snapshot.recommend(["L1"])
    for body in ({"items": ["L1"] * 101}, {"items": ["L1"] * 11, "k": 1000}, {"items": ["L1"], "k": 0}):
        assert api.post("/v1/similar/batch", json=body).status_code == 400
    assert api.post("/v1/recommend/batch", json={"sessions": ["L1"]}).status_code == 400


def test_filters_attributes_search_and_features_are_the_snapshots(start, tmp_path):
    market = Marketplace(listings=300)
    model = Item2Vec().update_items(market.listings).learn(market.events(5000))
    model.learn([{"session": 1, "event": "search", "query": "loft"}, {"session": 1, "item": "L1"}]).save(tmp_path)
    snapshot, service = model.snapshot(), start("serve", tmp_path)
    eventually(lambda: service.get("/readyz").is_success)
    filters = {"where": {"style": ["loft", "cabin"], "price": {"max": 200}}, "deny": ["L2"]}
    terms = {"where": ["style=loft", "style=cabin", "price=..200"], "deny": "L2"}
    with httpx.Client(base_url=f"http://127.0.0.1:{service.port}/v1", trust_env=False) as api:
        assert pairs(api.get("/similar", params={"item": "L1", **terms})) == snapshot.similar("L1", **filters) != []
        assert pairs(api.get("/search", params={"q": "Loft", **terms})) == snapshot.search("loft", **filters) != []
        assert pairs(api.post("/recommend", json={"session": [], **filters})) == snapshot.trending(**filters)
        assert pairs(api.post("/recommend", json={"session": ["L1"], "allow": []})) == []
        ranked = api.post("/rank", json={"candidates": ["L1", "L2"], "session": [], "deny": ["L2"], "attributes": True})
        assert [item["attributes"] for item in ranked.json()["items"]] == snapshot.attributes(["L1"])
        features = api.post("/features", json={"candidates": ["L1", "new"], "histories": {"clicked": ["L1"]}}).json()
        assert [item["clicked"] for item in features["items"]] == [pytest.approx(1), None]
        for where in ("prise=1", "price>=1", "{", '{"price": [[1]]}', '{"style": "\\ud800"}', '{"price": {"min": {}}}'):
            assert api.get("/similar", params={"item": "L1", "where": where}).status_code == 400, where


def test_a_filter_in_a_url_is_never_passed_over(api, snapshot):
    first, second, third = snapshot.similar("L1", 3)
    assert pairs(api.get(f"/v1/similar?item=L1&k=1&deny={first[0]},{second[0]}")) == [third]
    for answer in (
        api.get("/v1/similar?item=L1&market=Rome"),
        api.post("/v1/recommend?market=Rome", json={"session": []}),
    ):
        assert answer.status_code == 400
        assert "'market'" in answer.json()["error"]


def test_analogies_and_similarity_are_the_snapshots(api, snapshot):
    answer = api.get("/v1/similar", params={"positive": [ODD_ID, "L2"], "negative": "42", "k": 3})
    assert pairs(answer) == snapshot.similar([ODD_ID, "L2"], 3, negative="42")
    cosine = api.get("/v1/similarity", params={"a": ODD_ID, "b": "42"}).json()["similarity"]
    assert cosine == snapshot.similarity(ODD_ID, "42")
    assert "'null'" in api.get("/v1/similar?item=42&negative=null").json()["error"]


def test_results_are_explained_on_request(api, snapshot):
    (plain,) = api.post("/v1/recommend", json={"session": ["L1"], "k": 1}).json()["items"]
    (explained,) = api.post("/v1/recommend", json={"session": ["L1"], "k": 1, "explain": True}).json()["items"]
    assert explained == plain | {"signals": snapshot.explain([plain["id"]], ["L1"])[0]}
    assert "signals" not in plain
    ranked = api.post("/v1/rank", json={"candidates": ["new", "L2"], "session": ["L1"], "explain": True})
    assert {item["id"]: "signals" in item for item in ranked.json()["items"]} == {"L2": True, "new": False}


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/v1/similar?item=042", None, 404, "'042'"),
        ("/v1/vector?item=nothing", None, 404, "'nothing'"),
        ("/v1/vector?item=true", None, 404, "'true'"),
        ("/v1/vector?item=null", None, 404, "'null'"),
        ("/v1/vector?item=%ff%00", None, 404, "unknown"),
        ("/v1/similar", None, 400, "item"),
        ("/v1/similar?item=L1&k=0", None, 400, "k must"),
        ("/v1/similar?item=L1&k=1001", None, 400, "1000"),
        ("/v1/similar?item=L1&k=many", None, 400, "k"),
        ("/v1/recommend", b"", 400, ""),
        ("/v1/recommend", b"null", 400, ""),
        ("/v1/recommend", b"{broken", 400, "JSON"),
        ("/v1/recommend", b'{"session": ["\xff"]}', 400, ""),
        ("/v1/recommend", b'{"session": "L1"}', 400, "session"),
        ("/v1/recommend", b'{"session": [], "repeat": true}', 400, "repeat"),
        ("/v1/recommend", b'{"session": [], "allow": "null"}', 400, "allow"),
        ("/v1/recommend", b'{"session": [], "attributes": 0}', 400, "attributes"),
        pytest.param("/v1/recommend", b'{"session": ' + b"[" * 100_000, 400, "", id="deep"),
        pytest.param("/v1/recommend", b'{"session": [' + b"1," * 2000 + b"1]}", 400, "2000", id="long"),
        pytest.param("/v1/recommend", b'{"session": [], "where": {"a": ' + b"[" * 100_000, 400, "deeply", id="where"),
        pytest.param("/v1/similar?item=L1&where={%22a%22:" + "[" * 9000, None, 400, "not JSON", id="deep-url"),
        pytest.param("/v1/similar?" + "&".join(f"where={n}=1" for n in range(129)), None, 400, "128", id="wide"),
        pytest.param("/page/items?q=" + "a" * 1025, None, 400, "1024", id="search"),
        pytest.param("/v1/rank", b" " * (2**20 + 1), 413, "", id="large"),
        ("/v1/events", b"[]", 403, "W2V_API_WRITE_KEY"),
        ("/nowhere", None, 404, "Not Found"),
    ],
)
def test_a_bad_request_gets_one_line(api, path, body, status, named):
    response = api.request("GET" if body is None else "POST", path, content=body, headers={"connection": "close"})
    assert response.status_code == status
    assert named in response.json()["error"]
    assert response.json()["generation"] == api.get("/readyz").json()["generation"]


def test_a_body_past_the_limit_is_refused_before_its_end(api):
    """Neither body ever ends, so a server that read on would not answer."""
    start, part = b"POST /v1/rank HTTP/1.1\r\nhost: localhost\r\n", b"400\r\n" + b" " * 1024 + b"\r\n"
    for rest in (b"content-length: 99999999999\r\n\r\n", b"transfer-encoding: chunked\r\n\r\n" + part * 1025):
        with socket.create_connection(("127.0.0.1", api.base_url.port), PATIENCE_SECONDS) as connection:
            connection.sendall(start + rest)
            assert connection.recv(12) == b"HTTP/1.1 413"


def test_the_pages_files_are_compressed_and_may_be_kept(api):
    library, plain = (api.get("/static/plotly.js", headers={"accept-encoding": kind}) for kind in ("gzip", "identity"))
    assert library.content == plain.content
    assert library.num_bytes_downloaded < plain.num_bytes_downloaded / 3
    assert api.get("/static/plotly.js", headers={"if-none-match": library.headers["etag"]}).status_code == 304
    assert api.get("/").headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_openapi_describes_the_routes(api):
    paths = api.get("/docs/openapi.json").json()["paths"]
    assert set(paths) == {
        "/v1/similar",
        "/v1/similar/batch",
        "/v1/recommend/batch",
        "/v1/similarity",
        "/v1/recommend",
        "/v1/rank",
        "/v1/search",
        "/v1/features",
        "/v1/vector",
        "/v1/events",
        "/healthz",
        "/readyz",
    }
    assert "requestBody" in paths["/v1/events"]["post"]


def test_the_docs_page_loads_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    links = re.findall(r"""(?:src|href)=["']([^"']+)""", page)
    assert "://" not in page
    assert [api.get(link).status_code for link in links] == [200] * 4


@pytest.mark.parametrize(
    "query",
    [
        "item=L1&item=L2&k=3&unknown=1",
        "item=a%2Fb%3Fc%3Dd+%26%C3%A9",
        "positive=L1&positive=42&negative=L2&attributes=true",
        "item=L1&allow=L2&allow=L3&deny=L3",
        "item=L1&allow=",
        "item=L1&allow",
        "item=&positive=L1",
        "item=null&positive=L1",
        "item=L1&allow=null",
        "item=L1&k=2.0",
        "item=L1&k=",
    ],
)
def test_the_shortcut_answers_as_the_router_does(api, query):
    short, long = (api.get(f"{path}?{query}") for path in ("/v1/similar", "/v1/similar/"))
    assert (short.status_code, short.json()) == (long.status_code, long.json())


def test_a_body_may_come_in_parts(api, snapshot):
    assert pairs(api.post("/v1/recommend", content=iter([b'{"session"', b': ["L1"]}']))) == snapshot.recommend(["L1"])
    assert "session" in api.post("/v1/recommend", content=iter([b'{"session"', b": 5}"])).json()["error"]


def test_metrics_hold_routes_and_no_text_of_callers(api):
    api.get("/v1/similar?item=L1")
    api.get("/a-callers-path")
    text = api.get("/metrics").text
    check_metrics(text)
    assert 'w2v_request_duration_seconds_count{route="/v1/similar",status="200"}' in text
    assert "callers" not in text


def test_without_a_key_only_local_host_names_are_served(api):
    statuses = [
        api.get("/metrics", headers={"host": host}).status_code for host in ("localhost:1", "[::1]", "shop.test")
    ]
    assert statuses == [200, 200, 403]


def test_a_key_guards_all_but_the_health_checks_and_the_pages_files(start, folder):
    service = start("serve", folder, api_key=KEY)
    eventually(lambda: service.get("/readyz").is_success)
    with httpx.Client(base_url=f"http://127.0.0.1:{service.port}", trust_env=False) as client:
        for path in ("/v1/similar?item=L1", "/metrics", "/docs", "/page/status", "/page/items", "/page/map"):
            given = [{}, *({"authorization": f"Bearer {key}"} for key in (KEY[:-1], KEY))]
            assert [client.get(path, headers=headers).status_code for headers in given] == [401, 401, 200]
    assert KEY[:-1] not in service.output()


def test_a_folder_is_followed_and_its_damage_survived(start, tmp_path):
    service = start("serve", tmp_path)
    statuses = [service.get(path, item="a").status_code for path in ("/healthz", "/readyz", "/v1/similar")]
    assert statuses == [200, 503, 503]
    for item in "bc":
        Item2Vec().learn([["a", item]]).save(tmp_path)
        eventually(lambda item=item: service.get("/v1/similar", item=item).is_success)
    (tmp_path / "snapshot.w2v").write_text("damaged")
    eventually(lambda: not service.get("/readyz").json()["following"])
    assert service.get("/v1/similar", item="c").is_success
    assert "cannot be read" in service.get("/readyz").raise_for_status().json()["problems"][0]


def test_readiness_tells_the_learners_problems_only_to_those_who_may_read(start, tmp_path):
    FolderStore(tmp_path).write_report(Report(written_at=time.time() + 3600, problems=["broker.internal is away."]))
    service = start("serve", tmp_path, api_key=KEY)
    assert service.get("/readyz").status_code == 503

    def asked_with_key():
        headers = {"authorization": f"Bearer {KEY}"}
        return httpx.get(f"http://127.0.0.1:{service.port}/readyz", headers=headers, trust_env=False)

    eventually(lambda: "broker.internal is away." in asked_with_key().json()["problems"])
    Item2Vec().learn([["a", "b"]]).save(tmp_path)
    eventually(lambda: asked_with_key().is_success)
    assert asked_with_key().json()["problems"] == ["broker.internal is away."]
    assert service.get("/readyz").json()["problems"] == ["Something is wrong. Ask with the API key to see what."]


def test_what_cannot_be_served_is_refused(start, folder):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        # The port is taken in the first case too, so that nothing could listen if that refusal were to break.
        port = taken.getsockname()[1]
        refusals = {
            "W2V_API_KEY": start("serve", folder, "--host", "0.0.0.0", "--port", port),
            "in use": start("serve", folder, "--port", port),
            "not a folder": start("serve", folder / "missing"),
        }
        for named, service in refusals.items():
            assert named in service.failure()
