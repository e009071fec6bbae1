import os

import grpc
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from palate.api.keys import SCOPES, add_key
from tests.server import STEADY, Server

SETTINGS = f"""
[server]
certificate = "server.pem"
private_key = "server.key"
client_ca = "ca.pem"

[feeds.home]
{STEADY}
"""


def _issue(ca, name, path):
    issued = ca.issue_cert(name)
    issued.cert_chain_pems[0].write_to_path(path.with_suffix(".pem"))
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.with_suffix(".key").write_bytes(key.private_bytes(*form, serialization.NoEncryption()))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Two workers that demand a key and a certificate. `environment` is a client's way in."""
    data, ca = tmp_path_factory.mktemp("guarded"), trustme.CA()
    ca.cert_pem.write_to_path(data / "ca.pem")
    _issue(ca, "127.0.0.1", data / "server")
    _issue(ca, "client.invalid", data / "client")
    key = add_key(data, data / "keys.json", "clients", SCOPES)
    (data / "palate.toml").write_text(SETTINGS)
    pems = [(data / name).read_bytes() for name in ("ca.pem", "client.key", "client.pem")]
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(*pems), grpc.access_token_call_credentials(key)
    )
    with (
        Server(data, workers=2) as server,
        grpc.secure_channel(server.address, credentials) as server.admitted,
    ):
        server.environment = os.environ | {
            "PALATE_ADDRESS": server.address,
            "PALATE_KEY": key,
            "PALATE_CA": str(data / "ca.pem"),
            "PALATE_CERTIFICATE": str(data / "client.pem"),
            "PALATE_PRIVATE_KEY": str(data / "client.key"),
        }
        yield server
