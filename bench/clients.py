"""Starting the service on loopback, and asking it things."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

OVERSIZED = b"[" + b" " * (3 << 20) + b"]"


@dataclass
class Service:
    process: subprocess.Popen[str]
    port: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def open_socket(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def ask(self, path: str, body: object = None, **headers: str) -> tuple[int, Any]:
        with contextlib.closing(self.connect()) as connection:
            return ask(connection, path, body, **headers)

    def megabytes(self) -> float:
        """Its resident memory."""
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) * 1024 / 1e6


def ask(connection: http.client.HTTPConnection, path: str, body: object = None, **headers: str) -> tuple[int, Any]:
    """A GET, or with a body a POST. Bytes go as they are, and anything else as JSON."""
    data = body if body is None or isinstance(body, bytes | Iterator) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, data, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def post(path: str, body: object) -> bytes:
    """A whole request, for a bare socket."""
    data = json.dumps(body).encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


@contextlib.contextmanager
def serving(command: str, model: Path, *options: object, token: str | None = None) -> Iterator[Service]:
    environment = {name: value for name, value in os.environ.items() if name != "MONOBOUND_TOKEN"}
    environment |= {"MONOBOUND_TOKEN": token} if token else {}
    arguments = [command, "serve", str(model), "--port", "0", *map(str, options)]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        try:
            greeting = process.stdout.readline()
            port = re.fullmatch(r"Listening on http://127\.0\.0\.1:(\d+)\n", greeting)
            assert port, greeting
            yield Service(process, int(port[1]))
        finally:
            process.kill()


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON has them, with every digit."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def crowd(service: Service, rows: list[dict[str, Any]], answers: list[Mapping[str, Any]], requests: int) -> int:
    """Has 64 clients send this many requests each, some of them bad. Returns how many got a wrong answer, or none."""

    def client(number: int) -> int:
        wrong = 0
        with contextlib.closing(service.connect()) as connection:
            for request in range(number * requests, (number + 1) * requests):
                places = [(request * 7 + step) % len(rows) for step in range(1 + request % 3)]
                if request % 41 == 0:
                    wrong += ask(connection, "/predict", OVERSIZED)[0] != 413
                    connection.close()
                elif request % 10 == 0:
                    wrong += ask(connection, "/predict", b'[{"a": ')[0] != 400
                else:
                    found = ask(connection, "/predict", [rows[place] for place in places])
                    wrong += found != (200, [answers[place] for place in places])
        return wrong

    with ThreadPoolExecutor(64) as pool:
        return sum(pool.map(client, range(64)))
