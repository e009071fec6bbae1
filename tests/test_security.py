"""Where a server listens, API keys, and TLS."""

import socket
import ssl
import subprocess
import threading

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from palate.api.keys import SCOPES, add_key, revoke_key
from palate.api.methods import METHODS
from palate.api.supervisor import serve
from palate.cli import main
from palate.errors import InputError
from palate_client import Client, tls
from tests.server import eventually, outcome
from tests.test_client import Awaited
from tests.watched import Watched

TLS = 'certificate = "server.pem"\nprivate_key = "server.key"\n'
MUTUAL = f'{TLS}client_ca = "ca.pem"\n'


class WouldListenError(Exception):
    pass


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs a server's checks. Nothing can be bound, and no process started."""

    def stop_here(*args, **kwargs):
        raise WouldListenError

    monkeypatch.setattr(socket, "create_server", stop_here)
    monkeypatch.setattr(subprocess, "Popen", stop_here)

    def start(listen, settings="", metrics=""):
        (tmp_path / "palate.toml").write_text(f"recent_megabytes = 4\n[server]\n{settings}")
        with pytest.raises((InputError, WouldListenError)) as caught:
            serve(tmp_path, listen, 1, threading.Event(), print, metrics)
        return str(caught.value) or "listens"

    return start


def key(data, name, *scopes):
    data.mkdir(exist_ok=True)
    return add_key(data, data / "keys.json", name, scopes)


def issue(data, ca):
    data.mkdir(exist_ok=True)
    certificate = ca.issue_cert("127.0.0.1")
    ca.cert_pem.write_to_path(data / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(data / "server.pem")
    certificate.private_key_pem.write_to_path(data / "server.key")


def code(server, call="get_feed", **connecting):
    """On a new connection, with no retries."""
    with Client(server.address, options={"grpc.enable_retries": 0}, **connecting) as client:
        return outcome(getattr(client, call), timeout=60)[0]


def test_only_loopback_is_served_without_keys_or_mutual_tls(start, tmp_path):
    beyond = ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "127.0.0.1.example:0", "0:0"]
    issue(tmp_path, trustme.CA())
    for address in ("127.0.0.1:0", "127.8.0.1:0", "[::1]:0", "localhost:0"):
        assert start(address) == "listens"
    for address in beyond:
        assert "palate key add" in start(address)
    assert "palate key add" in start(beyond[0], TLS)
    assert "palate key add" in start("127.0.0.1:0", metrics=beyond[0])
    assert "write it as" in start(":0")
    assert start(beyond[0], MUTUAL) == "listens"
    key(tmp_path, "web", "read")
    assert start(beyond[0], metrics=beyond[0]) == "listens"


def test_a_server_does_not_start_on_bad_keys_or_certificates(start, tmp_path):
    assert "cannot read the keys" in start("127.0.0.1:0", 'keys_file = "unmounted.json"')
    assert "needs both" in start("127.0.0.1:0", 'certificate = "server.pem"')
    assert "client_ca needs" in start("127.0.0.1:0", 'client_ca = "ca.pem"')
    assert "cannot read" in start("127.0.0.1:0", TLS)
    issue(tmp_path, trustme.CA())
    (tmp_path / "ca.pem").write_text("")
    assert "must hold certificates" in start("127.0.0.1:0", MUTUAL)
    trustme.CA().private_key_pem.write_to_path(tmp_path / "server.key")
    assert "a certificate and its private key" in start("127.0.0.1:0", TLS)
    (tmp_path / "keys.json").symlink_to("gone")
    assert "cannot read the keys" in start("127.0.0.1:0")
    (tmp_path / "gone").write_text("")
    assert "it is damaged" in start("127.0.0.1:0")


def test_keys_are_added_listed_and_revoked(tmp_path, capsys):
    def run(*words):
        status = main(["key", *words, "--data", str(tmp_path)])
        return status, *capsys.readouterr()

    _, secret, _ = run("add", "web", "--scope", "write", "read")
    assert len(secret.split()) == 1 and secret[-40:-1] not in (tmp_path / "keys.json").read_text()
    assert "already a key named web" in run("add", "web", "--scope", "read")[2]
    assert run("add", "a\x1bb", "--scope", "read")[0] == 1
    listed = run("list")[1]
    assert listed.startswith("web") and listed.endswith("read write\n")
    status, _, complaint = run("revoke", secret.strip())
    assert status == 1 and secret[-40:-1] not in complaint
    assert "no key left" in run("revoke", "web")[1]
    assert (tmp_path / "keys.json").exists() and "no keys" in run("list")[1]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    data = tmp_path_factory.mktemp("keyed") / "data"
    keys = {scope: key(data, scope, scope) for scope in SCOPES}
    with Watched(data) as server:
        server.keys = keys
        yield server
    assert not any(secret[-40:] in server.log.read_text() for secret in keys.values())


def test_every_method_needs_its_scope(keyed):
    needs = {"FeedService": "read", "DataService": "write", "AdminService": "admin"}
    for method in METHODS:
        if not (service := method.service.partition("palate.v1.")[2]):
            continue
        call = keyed.channel.unary_unary(method.path)
        assert outcome(call, b"")[0] == "UNAUTHENTICATED"
        need = "admin" if method.name == "ExplainItem" else needs.get(service, "admin")
        for scope, secret in keyed.keys.items():
            status = outcome(call, b"", metadata=[("authorization", f"Bearer {secret}")])[0]
            assert status in (
                ("OK", "INVALID_ARGUMENT", "NOT_FOUND") if scope == need else ("PERMISSION_DENIED",)
            )


def test_a_wrong_key_is_refused_and_not_repeated(keyed):
    good, call = keyed.keys["read"], keyed.channel.unary_unary("/palate.v1.FeedService/GetFeed")
    stored = (keyed.data / "keys.json").read_text().split('"sha256": "')[1][:64]
    for header in (
        good,
        f"Basic {good}",
        f"Bearer {good}0",
        f"Bearer {good[:-1]}",
        "Bearer ",
        f"Bearer {good[:16]}{stored}",
    ):
        status, message = outcome(call, b"", metadata=[("authorization", header)])
        assert status == "UNAUTHENTICATED" and good[-40:-1] not in message
    with pytest.raises(ValueError, match=r"^key is not one word"):
        Client(keyed.address, key=f"{good}\n{good}")


def test_health_needs_no_key_and_reflection_any(keyed):
    assert keyed.health() == "SERVING" and keyed.get("/health") == (200, "SERVING\n")
    watch = health_pb2_grpc.HealthStub(keyed.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    watch.cancel()
    listed = health_pb2_grpc.HealthStub(keyed.channel).List(health_pb2.HealthListRequest())
    assert listed.statuses["palate.v1.FeedService"].status == health_pb2.HealthCheckResponse.SERVING
    services = ProtoReflectionDescriptorDatabase(keyed.channel).get_services
    assert outcome(services)[0] == "UNAUTHENTICATED"
    reflect = keyed.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    headers = [("authorization", f"Bearer {keyed.keys['write']}")]
    assert b"palate.v1.FeedService" in next(reflect(iter([b"\x3a\x00"]), metadata=headers))


def test_metrics_need_an_admin_key(keyed):
    assert [keyed.get(key=keyed.keys.get(scope))[0] for scope in (None, *SCOPES)] == [
        401,
        403,
        403,
        200,
    ]
    assert keyed.get(f"/metrics?key={keyed.keys['admin']}")[0] == 401


def test_the_clients_send_a_key(keyed, tmp_path, monkeypatch, capsys):
    with Awaited(keyed.address, key=keyed.keys["write"]) as client:
        client.upsert_items([{"item_id": "dune"}])
    feed = ["feed", "--server", keyed.address]
    monkeypatch.delenv("PALATE_KEY", raising=False)
    assert main(feed) == 1 and "set PALATE_KEY" in capsys.readouterr().err
    (tmp_path / "key").write_text(f"{keyed.keys['read']}\n")
    assert main([*feed, "--key-file", str(tmp_path / "key")]) == 0
    assert "dune" in capsys.readouterr().out
    monkeypatch.setenv("PALATE_KEY", keyed.keys["write"])
    assert main(feed) == 1 and "the read scope" in capsys.readouterr().err


def test_keys_change_without_a_restart_and_never_open_a_server(tmp_path):
    data = tmp_path / "data"
    with Watched(data) as server:
        assert code(server) == "OK"
        old = key(data, "old", "read")
        eventually(lambda: code(server) == "UNAUTHENTICATED")
        new = key(data, "new", "read")
        eventually(lambda: code(server, key=new) == "OK")
        assert code(server, key=old) == "OK"
        revoke_key(data, data / "keys.json", "old")
        eventually(lambda: code(server, key=old) == "UNAUTHENTICATED")

        good = (data / "keys.json").read_text()
        (data / "keys.json").write_text(good[:-9] + new)
        eventually(lambda: code(server, key=new) == "UNAVAILABLE")
        eventually(lambda: any("it is damaged" in entry for entry in server.entries()))
        assert code(server) == "UNAVAILABLE" and server.get()[0] == 503

        (data / "keys.json").unlink()
        (worker := server.child("worker")).kill()
        eventually(lambda: not worker.is_running() and server.get("/health")[0] == 200)
        assert code(server) == "UNAVAILABLE"

        (data / "keys.json").write_text(good)
        eventually(lambda: code(server, key=new) == "OK")
        revoke_key(data, data / "keys.json", "new")
        eventually(lambda: code(server, key=new) == "UNAUTHENTICATED")
        assert code(server) == "UNAUTHENTICATED"
    assert new[-40:] not in server.log.read_text()


def test_a_certificate_is_renewed_without_a_restart(tmp_path):
    data, old, new = tmp_path / "data", trustme.CA(), trustme.CA()
    issue(data, old)

    def trusting(ca):
        return code(server, credentials=tls(ca.cert_pem.bytes()))

    with (
        Watched(data, TLS) as server,
        Client(server.address, credentials=tls(data / "ca.pem"), connections=1) as connected,
    ):
        assert (trusting(old), trusting(new), code(server)) == ("OK", "UNAVAILABLE", "UNAVAILABLE")
        connected.get_feed()
        new.private_key_pem.write_to_path(data / "server.key")
        eventually(lambda: any("keeping the current cert" in each for each in server.entries()))
        assert trusting(old) == "OK"
        issue(data, new)
        eventually(
            lambda: trusting(new) == "OK" and "using the new certificate" in server.entries()
        )
        assert trusting(old) == "UNAVAILABLE" and outcome(connected.get_feed)[0] == "OK"
        assert server.get(tls=ssl.create_default_context(cafile=data / "ca.pem"))[0] == 200


def test_mutual_tls_needs_a_certificate_that_the_server_trusts(tmp_path):
    data, ca = tmp_path / "data", trustme.CA()
    issue(data, ca)

    def presenting(certificate):
        pems = certificate.cert_chain_pems[0].bytes(), certificate.private_key_pem.bytes()
        return code(server, credentials=tls(ca.cert_pem.bytes(), *pems))

    with Watched(data, MUTUAL) as server:
        own, stranger = ca.issue_cert("web.test"), trustme.CA().issue_cert("web.test")
        own.private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
        feed = ["feed", "--server", server.address, "--ca", str(data / "ca.pem")]
        assert main([*feed, "--certificate", str(tmp_path / "own.pem")]) == 0 and main(feed) == 1
        context = ssl.create_default_context(cafile=data / "ca.pem")
        assert [server.get(path, tls=context)[0] for path in ("/metrics", "/health")] == [403, 200]
        own.configure_cert(context)
        assert server.get(tls=context)[0] == 200

        # A new worker keeps to the settings that the server started with.
        (data / "palate.toml").write_text("")
        eventually(lambda: any("restart the server" in entry for entry in server.entries()))
        (worker := server.child("worker")).kill()
        eventually(lambda: not worker.is_running() and server.get("/health", tls=context)[0] == 200)
        assert presenting(own) == "OK"
        assert presenting(stranger) == code(server) == "UNAVAILABLE"
        assert (
            code(server, credentials=grpc.ssl_channel_credentials(ca.cert_pem.bytes()))
            == "UNAVAILABLE"
        )


def test_a_command_sends_no_key_beyond_loopback_unencrypted(monkeypatch, capsys):
    monkeypatch.setenv("PALATE_KEY", "secret")
    monkeypatch.setattr("grpc.insecure_channel", lambda *_: pytest.fail("it connected"))
    assert main(["feed", "--server", "feeds.invalid:50051"]) == 1
    assert "unencrypted" in capsys.readouterr().err
