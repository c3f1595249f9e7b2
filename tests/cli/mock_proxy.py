"""A proxy on loopback, which notes what it is asked and tunnels only to a test's own server."""

import contextlib
import socket
import socketserver
import threading


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.requests.append(self.rfile.readline().decode().strip())
        while self.rfile.readline().strip():
            pass
        if self.server.tunnel_port is None:
            return self.wfile.write(b"HTTP/1.0 403 Forbidden\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.server.tunnel_port)) as target:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(target, self.connection), daemon=True).start()
            return copy(self.connection, target)


class MockProxy(socketserver.ThreadingTCPServer):
    """A context manager. Without a port to tunnel to, it refuses every request."""

    daemon_threads = True

    def __init__(self, tunnel_port=None):
        super().__init__(("127.0.0.1", 0), Tunnel)
        self.tunnel_port = tunnel_port
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def environment(self):
        """Return the variables that send every client here, with no exceptions."""
        url = f"http://127.0.0.1:{self.server_address[1]}"
        names = ("grpc_proxy", "https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
        exceptions = ("no_grpc_proxy", "no_proxy", "NO_PROXY")
        return dict.fromkeys(names, url) | dict.fromkeys(exceptions, "")
