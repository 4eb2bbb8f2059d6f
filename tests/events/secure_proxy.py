"""A TLS and SASL/PLAIN front for the embedded broker, which has neither."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36
AUTHENTICATION_FAILED = 58


def read_frame(connection):
    def exactly(size):
        data = b""
        while len(data) < size:
            if not (more := connection.recv(size - len(data))):
                raise ConnectionError
            data += more
        return data

    return exactly(int.from_bytes(exactly(4)))


def write_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)


@contextmanager
def secure_proxy(broker, tls, username, password):
    """Yields its address. It answers SASL itself, and names itself in place of the broker in every response."""
    host, port = broker.split(":")
    credentials = f"\0{username}\0{password}".encode()

    def relay(client, upstream):
        known = False
        while True:
            request = read_frame(client)
            key, version, correlation = struct.unpack_from(">hh4s", request)
            if key == SASL_HANDSHAKE:
                response = correlation + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
            elif key == SASL_AUTHENTICATE:
                known = request.endswith(credentials)
                response = correlation + struct.pack(">hhi", 0 if known else AUTHENTICATION_FAILED, 0, 0)
                response += bytes(8 if version else 0)
            elif known or key == API_VERSIONS:
                write_frame(upstream, request)
                own, theirs = (host.encode() + int(number).to_bytes(4) for number in (server.server_address[1], port))
                response = read_frame(upstream).replace(theirs, own)
                if key == API_VERSIONS and version < 3:
                    count = int.from_bytes(response[6:10]) + 2
                    added = struct.pack(">i6h", count, SASL_HANDSHAKE, 1, 1, SASL_AUTHENTICATE, 0, 1)
                    response = response[:6] + added + response[10:]
            else:
                return
            write_frame(client, response)

    def handle(connection, *_):
        with (
            suppress(OSError),
            tls.wrap_socket(connection, server_side=True) as client,
            socket.create_connection((host, int(port))) as upstream,
        ):
            relay(client, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()
