"""A plain HTTP server. pmgo shares its port between instances as it is.

Python has no pmgo agent to drain it, so it finishes its own requests on SIGTERM.
"""

import os
import signal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = f"Hello from Python, pid {os.getpid()}\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format, *args):
        print(self.address_string(), format % args)


class Server(ThreadingHTTPServer):
    daemon_threads = False  # so that closing waits for the requests in flight
    timeout = 0.5
    stopping = False

    def stop(self, *_):
        self.stopping = True


host = os.environ.get("HOST", "127.0.0.1")
port = int(os.environ.get("PORT", 8000))
with Server((host, port), Handler) as server:
    # Another instance may take a connection first, and accept must not wait then.
    server.socket.settimeout(server.timeout)
    signal.signal(signal.SIGTERM, server.stop)
    print(f"listening on http://{host}:{port}")
    while not server.stopping:
        server.handle_request()
