"""The service beside 1,000 clients that idle, stall or stop reading: the demo's model, on loopback, on Linux.

From the moment that they start to connect, /health and a one-row request are asked in turn, each on a new connection.
Each must answer within a second, memory must stay under 300 MB, and SIGTERM must end the service within 10 s.
Exits 1 otherwise.
"""

import argparse
import contextlib
import json
import re
import resource
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from clients import Service, post, records, serving
from common import binary, predict, print_table, run, seconds

# Seconds for /health and for one row, megabytes, and seconds to stop.
LIMITS = [1, 1, 300, 10]
WATCHED_SECONDS = 5


def habits(rows: list[dict], unsure: list[dict]) -> dict[str, bytes]:
    """All that each kind of client sends. None of them reads."""
    batch = post("/predict?witness=true", (rows * 10_000)[:10_000])
    return {
        "Idle": b"",
        "Stall in a header": batch[:20],
        "Stall in a body": batch[:-1],
        "Ask for 10,000 rows": batch,
        "Ask for 10,000 empty rows": post("/predict?witness=true&reasons=20", [{}] * 10_000),
        "Ask for 1,000 unsure rows": post("/predict?reasons=4", (unsure * 1000)[:1000]),
        "Ask for one row 5,000 times": post("/predict", unsure[:1]) * 5000,
    }


@contextlib.contextmanager
def crowded(service: Service, message: bytes, count: int) -> Iterator[None]:
    def send(client: socket.socket) -> None:
        # The service may close on it.
        with contextlib.suppress(OSError):
            client.connect(("127.0.0.1", service.port))
            client.sendall(message)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(count) as senders:
        for _ in range(count):
            client = stack.enter_context(socket.socket())
            client.settimeout(60)
            # Or this machine would hold gigabytes on the clients' side.
            for buffer in socket.SO_SNDBUF, socket.SO_RCVBUF:
                client.setsockopt(socket.SOL_SOCKET, buffer, 1 << 16)
            senders.submit(send, client)
        try:
            yield
        finally:
            service.process.kill()


def wait_for(service: Service, path: str, body: object = None) -> float:
    def ask() -> None:
        status, answer = service.ask(path, body)
        assert status == 200, answer

    return seconds(ask, 1)


def figures(service: Service, row: dict) -> list[float]:
    waits, end = [], time.perf_counter() + WATCHED_SECONDS
    while time.perf_counter() < end:
        waits.append([wait_for(service, "/health"), wait_for(service, "/predict", [row])])
        time.sleep(0.02)
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{service.process.pid}/status").read_text())
    service.process.terminate()
    return [*map(max, zip(*waits, strict=True)), int(peak[1]) * 1024 / 1e6, seconds(service.process.wait, 1)]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--clients", type=int, default=1000)
    options.add_argument("--threads", type=int, default=1, help="the service's")
    arguments, failures = options.parse_args(), []
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with tempfile.TemporaryDirectory() as folder:
        run("demo", "--out", folder)
        model = Path(folder, "model.json")
        frame = pd.read_csv(Path(folder, "applicants.csv"))[
            list(json.loads(run("inspect", model, "--json"))["features"])
        ]
        confident = predict(model, frame, "--no-bounds")["confident"]
        rows, unsure = records(frame[confident]), records(frame[~confident])

        def cells(name: str, message: bytes) -> list[str]:
            with (
                serving(binary(), model, "--threshold", 0.3, "--threads", arguments.threads) as service,
                crowded(service, message, arguments.clients),
            ):
                found = figures(service, unsure[0])
            failures.extend(figure for figure, limit in zip(found, LIMITS, strict=True) if figure >= limit)
            return [name, *map(format, found, [".2f", ".2f", ".0f", ".1f"])]

        header = ["Clients", "Slowest /health, s", "Slowest row, s", "Peak MB", "SIGTERM, s"]
        print_table("Clients that never read", header, (cells(*habit) for habit in habits(rows, unsure).items()))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
