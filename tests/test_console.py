"""The console's process: whose requests it takes, and whose access it uses."""

import os
import re
import socket
from pathlib import Path

import pytest

import palate.console
from palate.api.keys import add_key, revoke_key
from palate.cli import main
from palate.console.relay import Relay
from tests.console import Console
from tests.server import Server, eventually


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("open") / "data") as server:
        server.upsert("a")
        yield server


@pytest.fixture(scope="module")
def console(server):
    with Console(server) as console:
        yield console


def test_the_page_and_its_calls(console):
    status, page, headers = console.send()
    assert status == 200 and b"<title>Palate" in page
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "Access-Control-Allow-Origin" not in headers
    own = {"Origin": console.url, "Sec_Fetch_Site": "same-origin"}
    status, answer = console.call("PreviewFeed", **own)
    assert (status, answer["items"][0]["item"]["itemId"]) == (200, "a")
    assert console.send(Host=console.address.replace("127.0.0.1", "localhost"))[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test"},
        {"Host": "localhost.rebound.test", "Origin": "http://localhost.rebound.test"},
        {"Host": "["},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_another_origin_gets_nothing(console, headers):
    assert console.send(**headers)[0] == console.call("PreviewFeed", **headers)[0] == 403


def test_only_its_own_files_and_reads_are_reachable(console, server):
    for path in ("/../site.py", "/%2e%2e/site.py", "/api/PreviewFeed"):
        assert console.send(path)[0] == 404
    for method in ("DeleteItems", "GetFeed", "../palate.v1.DataService/DeleteItems"):
        assert console.call(method, {"itemIds": ["a"]})[0] == 404
    assert server.feed() == ["a"]
    assert console.call("PreviewFeed", Content_Type="text/plain")[0] == 415
    for body in (b"{", b"[1]", b"\xff", b'{"nothing": 1}', b"[" * 100_000):
        assert console.send("/api/PreviewFeed", body, Content_Type="application/json")[0] == 400
    assert console.send("/api/PreviewFeed", b"", Content_Length=str(2 << 20))[0] == 400
    status, answer = console.call("PreviewFeed", {"preview": {"feed": "hone"}})
    assert status == 400 and "did you mean 'home'" in answer["message"]


def test_the_page_parses_no_markup_and_names_no_other_site():
    for path in Path(palate.console.__file__).with_name("web").iterdir():
        text = path.read_text().replace("http://www.w3.org/2000/svg", "")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|https?://", text), path


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "0.0.0.0:0"], "palate key add"),
        (["--listen", "127.0.0.1:0", "--host", "console.test"], "palate key add"),
        (["--key-file", "admin.key"], "keeps no key"),
    ],
)
def test_it_refuses_to_start_where_it_would_be_open(server, capsys, monkeypatch, options, words):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it would listen"))
    assert main(["console", "--server", server.address, *options]) == 1
    assert words in capsys.readouterr().err


def test_each_visitor_needs_an_admin_key_of_their_own(tmp_path):
    data, keys = tmp_path, tmp_path / "keys.json"
    admin, web = add_key(data, keys, "a", ["admin"]), add_key(data, keys, "w", ["read", "write"])
    env = os.environ | {"PALATE_KEY": admin}

    def status(key="", **headers):
        return console.call("GetFigures", Authorization=key and f"Bearer {key}", **headers)[0]

    with Server(data) as server, Console(server, "--host", "Console.test", env=env) as console:
        assert [status(key) for key in (admin, "", web, admin[:-1], "é")] == [
            200,
            401,
            403,
            401,
            401,
        ]
        assert status(admin, Host="console.test", Origin="https://console.test") == 200
        revoke_key(data, keys, "a")
        eventually(lambda: status(admin) == 401)


def test_an_exposed_console_shuts_when_the_server_has_no_keys(server):
    assert Relay(server.channel, exposed=True).call("GetFigures", b"{}", "Bearer any").status == 403


@pytest.mark.parametrize("name", ["palate.db", "files/events.csv"])
def test_the_demo_keeps_out_of_a_folder_that_it_did_not_begin(tmp_path, capsys, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    before = set(tmp_path.rglob("*"))
    assert main(["demo", "--data", str(tmp_path), "--listen", "127.0.0.1:0"]) == 1
    assert "folder of its own" in capsys.readouterr().err and set(tmp_path.rglob("*")) == before


def test_it_warns_of_plain_text_to_a_server_beyond_loopback(server, capfd):
    for host, warned in ("127.0.0.1", False), ("0.0.0.0", True):
        with Console(server, "--server", server.address.replace("127.0.0.1", host)):
            assert ("unencrypted" in capfd.readouterr().err) == warned
