"""For a whole program: every address leads to the model, TLS is left out, and no network socket is ever opened."""

import _socket
import errno
import socket
import ssl
from typing import Any

from .patches import Patches
from .sockets import CONNECTIONS, Connection, VirtualSocket
from .state import World

NETWORK_FAMILIES = (socket.AF_INET, socket.AF_INET6)
# What every name resolves to. Nothing is sent there.
ADDRESS = "127.84.0.1"
USUAL_PORTS = {None: 0, "http": 80, "https": 443}


class SecureSocket(VirtualSocket):
    """It has what HTTP libraries ask of an `ssl.SSLSocket`."""

    __slots__ = ()

    def do_handshake(self) -> None:
        pass

    def getpeercert(self, binary_form: bool = False) -> dict[str, Any]:
        host, _ = self._connection().address
        return {"subjectAltName": (("DNS", host), ("IP Address", host))}

    def selected_alpn_protocol(self) -> str:
        return "http/1.1"

    def version(self) -> str:
        return "TLSv1.3"


def install(patches: Patches, world: World) -> None:
    real_init = socket.socket.__init__

    def init(
        own: socket.socket, family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None
    ) -> None:
        if fileno is None and family in (-1, *NETWORK_FAMILIES):
            # The network guard allows only Unix sockets, and all that is needed is a file number.
            fileno = _socket.socket(socket.AF_UNIX).detach()
            family = socket.AF_INET if family == -1 else family
            type, proto = socket.SOCK_STREAM if type == -1 else type, max(proto, 0)
        real_init(own, family, type, proto, fileno)

    def connect(own: socket.socket, address: Any) -> None:
        if own.type != socket.SOCK_STREAM:
            unreachable()
        CONNECTIONS[own.fileno()] = Connection(world, 0, address[:2])
        own.__class__ = VirtualSocket

    def unreachable(*_: object) -> None:
        raise OSError(errno.ENETUNREACH, "under retrystorm exec, a program can only send HTTP requests")

    replacements = {
        "connect": connect,
        "connect_ex": lambda own, address: connect(own, address) or 0,  # type: ignore[func-returns-value]
        "setsockopt": lambda *_: None,
        "getsockname": lambda _: (ADDRESS, 0),
        "bind": unreachable,
        "sendto": unreachable,
    }
    for name, replacement in replacements.items():
        patches.set(socket.socket, name, _unless_unix(getattr(socket.socket, name), replacement))
    patches.set(socket.socket, "__init__", init)

    def getaddrinfo(host: object, port: Any, *_: object, **__: object) -> list[Any]:
        address = (ADDRESS, USUAL_PORTS[port] if port in USUAL_PORTS else int(port))
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", address)]

    patches.set(socket, "getaddrinfo", getaddrinfo)
    patches.set(socket, "gethostbyname", lambda _: ADDRESS)
    for name in ("gethostbyname_ex", "gethostbyaddr"):
        patches.set(socket, name, lambda host: (host, [], [ADDRESS]))

    def wrap_socket(
        _: object, sock: socket.socket, *__: object, server_hostname: str = "", **___: object
    ) -> Any:
        if isinstance(sock, VirtualSocket):
            connection = CONNECTIONS[sock.fileno()]
            connection.address = (server_hostname, connection.address[1])
            sock.__class__ = SecureSocket
        return sock

    patches.set(ssl.SSLContext, "wrap_socket", wrap_socket)
    # No certificate is checked, and loading them takes longer than ten requests.
    for name in ("load_verify_locations", "set_default_verify_paths"):
        patches.set(ssl.SSLContext, name, lambda *_, **__: None)
    # libuuid would open a network socket to look for the machine's address.
    patches.when_imported("uuid", lambda uuid: vars(uuid).update(_generate_time_safe=None, _node=1))


def _unless_unix(real: Any, replacement: Any) -> Any:
    """Unix sockets stay real, as files do."""
    return lambda own, *arguments: (replacement if own.family in NETWORK_FAMILIES else real)(own, *arguments)
