"""Addresses as users write them."""

from ipaddress import ip_address

from palate.errors import InputError


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    bare_ipv6 = ":" in host and not host.startswith("[")
    if not host.strip("[]") or bare_ipv6 or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"cannot listen on {address!r}; write it as 127.0.0.1:50051 or [::1]:50051"
        )
    return host.strip("[]"), int(port)


def is_loopback(address: str) -> bool:
    """No other name is trusted, as it could come to mean another address."""
    host = host_and_port(address)[0]
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
