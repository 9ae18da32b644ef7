"""A peer built on Apache Avro for Python: a scripted HTTP server and a client.

Reads one JSON command a line from standard input, and answers each with one line.
"""

import io
import json
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import avro.errors
import avro.ipc
import avro.protocol

import avro_json

LOOPBACK = "127.0.0.1"


class ScriptedResponder(avro.ipc.Responder):
    """A message returns its first parameter unless it has a script."""

    def __init__(self, protocol: avro.protocol.Protocol, scripts: dict[str, Any]) -> None:
        super().__init__(protocol)  # type: ignore[no-untyped-call]
        self.scripts = scripts

    def invoke(self, local_message: avro.protocol.Message, request: dict[str, Any]) -> Any:
        script = self.scripts.get(local_message.name, {})
        if "journal" in script:
            with open(script["journal"], "a", encoding="utf-8") as journal:
                journal.write(json.dumps(avro_json.write(local_message.request, request)) + "\n")
        if "crash" in script:
            raise RuntimeError(script["crash"])
        if "error" in script:
            error = avro_json.read(local_message.errors, script["error"])
            raise avro.errors.AvroRemoteException(error)
        if "response" in script:
            return avro_json.read(local_message.response, script["response"])
        return None if local_message.response.type == "null" else next(iter(request.values()))


def handler_for(responder: avro.ipc.Responder) -> type[BaseHTTPRequestHandler]:
    """The avro package leaves the HTTP side of a server to the application."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = avro.ipc.FramedReader(self.rfile).read_framed_message()
            body = io.BytesIO()
            avro.ipc.FramedWriter(body).write_framed_message(responder.respond(request))
            self.send_response(200)
            self.send_header("Content-Type", "avro/binary")
            self.send_header("Content-Length", str(body.tell()))
            self.end_headers()
            self.wfile.write(body.getvalue())

    return Handler


class Server(ThreadingHTTPServer):
    """Has room for a client that opens many connections at once."""

    request_queue_size = 1024


class Peer:
    """Each public method is a command."""

    requestor: avro.ipc.Requestor

    def __init__(self) -> None:
        self.scripts: dict[str, Any] = {}

    def serve(self, url: str, protocol: str) -> int:
        responder = ScriptedResponder(load(protocol), self.scripts)
        server = Server((LOOPBACK, urlsplit(url).port or 0), handler_for(responder))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port

    def script(self, message: str, **script: Any) -> None:
        self.scripts[message] = script

    def connect(self, url: str, protocol: str) -> None:
        parts = urlsplit(url)
        transceiver = avro.ipc.HTTPTransceiver(LOOPBACK, parts.port, parts.path or "/")
        self.requestor = avro.ipc.Requestor(load(protocol), transceiver)

    def call(self, message: str, calls: list[Any]) -> list[dict[str, Any]]:
        definition = self.requestor.local_protocol.messages[message]
        return [self._outcome(definition, parameters) for parameters in calls]

    def call_with_file(self, message: str, file: str, response_file: str) -> None:
        [field] = self.requestor.local_protocol.messages[message].request.fields
        response = self.requestor.request(message, {field.name: Path(file).read_bytes()})
        Path(response_file).write_bytes(response)

    def _outcome(self, message: avro.protocol.Message, parameters: Any) -> dict[str, Any]:
        try:
            request = avro_json.read(message.request, parameters)
            response = self.requestor.request(message.name, request)
        except avro.errors.AvroRemoteException as exception:
            [error] = exception.args
            if isinstance(error, str):
                return {"failure": error}
            return {"error": avro_json.write(message.errors, error)}
        return {"response": avro_json.write(message.response, response)}


def load(path: str) -> avro.protocol.Protocol:
    """Reads a protocol file."""
    return avro.protocol.parse(Path(path).read_text(encoding="utf-8"))


def run(peer: Peer, line: bytes) -> None:
    """Runs one command and prints its result."""
    try:
        command = json.loads(line)
        result = {"ok": getattr(peer, command["command"])(**command["arguments"])}
    except Exception as failure:  # noqa: BLE001 - the test decides what a failure means
        traceback.print_exc()
        result = {"failed": repr(failure)}
    print(json.dumps(result), flush=True)


def main() -> None:
    """Commands have their own thread, so that a stuck one cannot keep the process alive."""
    peer = Peer()
    worker = ThreadPoolExecutor(max_workers=1)
    for line in sys.stdin.buffer:
        worker.submit(run, peer, line)
    os._exit(0)


if __name__ == "__main__":
    main()
