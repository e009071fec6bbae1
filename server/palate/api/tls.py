"""The server's certificate, which follows its files."""

import logging
import ssl
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from palate.config.server import ServerSettings
from palate.errors import InputError

_log = logging.getLogger(__name__)


class _Pems(NamedTuple):
    certificate: bytes
    private_key: bytes
    client_ca: bytes | None = None


class Certificates:
    def __init__(self, data: Path, settings: ServerSettings, speaks: bool = False) -> None:
        """Of a server's processes, one speaks for all in the log."""
        names = settings.certificate, settings.private_key, settings.client_ca
        self._paths, self._speaks = [data / name for name in names if name], speaks
        self.mutual, self._complaint = bool(settings.client_ca), ""
        self._pems = self._read()
        self.context = self._checked()

    def reload(self) -> None:
        """Files that do not fit together, as halfway through a renewal, leave the old in use."""
        try:
            if (pems := self._read()) != self._pems:
                context = self._checked()
                if pems == self._read():
                    self._pems, self.context = pems, context
                    if self._speaks:
                        _log.info("using the new certificate")
            self._complaint = ""
        except InputError as error:
            if self._speaks and str(error) != self._complaint:
                _log.error("keeping the current certificate: %s", error)
            self._complaint = str(error)

    def credentials(self) -> grpc.ServerCredentials:
        given = self._pems

        def renewed() -> Any:
            """gRPC asks before each handshake. None keeps the one that it has."""
            nonlocal given
            earlier, given = given, self._pems
            return None if given is earlier else _configuration(given)

        return grpc.dynamic_ssl_server_credentials(_configuration(given), renewed, self.mutual)

    def _read(self) -> _Pems:
        try:
            return _Pems(*(path.read_bytes() for path in self._paths))
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None

    def _checked(self) -> ssl.SSLContext:
        certificate, private_key, *client_ca = self._paths
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(certificate, private_key, password="")
        except OSError:
            raise InputError(
                f"{certificate} and {private_key} must be a certificate and its private key, "
                "as PEM with no password"
            ) from None
        for path in client_ca:
            try:
                context.load_verify_locations(path)
            except OSError:
                raise InputError(f"{path} must hold certificates, as PEM") from None
            context.verify_mode = ssl.CERT_OPTIONAL  # over HTTP, health needs none
        return context


def _configuration(pems: _Pems) -> grpc.ServerCertificateConfiguration:
    pair = pems.private_key, pems.certificate
    return grpc.ssl_server_certificate_configuration([pair], pems.client_ca)
