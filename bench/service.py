"""The service against LightGBM's ten members behind FastAPI: gmsc, on loopback, one row a request."""

import json
import multiprocessing
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import uvicorn
from clients import crowd, post, records, serving
from common import SIGNS, Dataset, binary, fit, parser, predict, print_table
from fastapi import FastAPI, Request, Response

THRESHOLD = ["--threshold", 0.3]


def serve_lightgbm(listener: socket.socket, members: list[str]) -> None:
    """As lean as such a service gets: no validation, no data frame, no log, and no thread to hand the row to."""
    boosters, app = [lightgbm.Booster(model_str=member) for member in members], FastAPI()
    names = boosters[0].feature_name()

    @app.post("/predict")
    async def answer(request: Request) -> Response:
        rows = np.array([[row[name] for name in names] for row in await request.json()], dtype=float)
        risks = np.array([booster.predict(rows, num_threads=1) for booster in boosters])
        moments = zip(risks.mean(axis=0), risks.var(axis=0, ddof=1), strict=True)
        return Response(json.dumps([{"mean": mean, "variance": variance} for mean, variance in moments]))

    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def fit_lightgbm(dataset: Dataset, train: pd.DataFrame) -> Iterator[str]:
    features = dataset.spec["features"]
    signs = [SIGNS.get(keys if isinstance(keys, str) else keys["shape"], 0) for keys in features.values()]
    for seed in range(10):
        rows = train.sample(frac=1, replace=True, random_state=seed)
        member = lightgbm.LGBMClassifier(monotone_constraints=signs, verbose=-1)
        yield member.fit(rows[list(features)], dataset.target(rows)).booster_.model_to_string()


def latencies(port: int, requests: list[bytes]) -> list[float]:
    """Over a bare socket, as `http.client` takes longer than the service does."""
    times = []
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection, connection.makefile("rb") as replies:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for request in requests:
            start = time.perf_counter()
            connection.sendall(request)
            head = b"".join(iter(lambda: replies.readline().rstrip(), b""))
            assert head.startswith(b"HTTP/1.1 200"), head
            replies.read(int(re.search(rb"content-length: (\d+)", head)[1]))
            times.append(time.perf_counter() - start)
    return times


def load(port: int, requests: list[bytes], clients: int) -> list[str]:
    latencies(port, requests[:50])
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(lambda at: latencies(port, requests[at::clients]), range(clients))))
    rate = len(times) / (time.perf_counter() - start)
    return [f"{rate:,.0f}", *(f"{1e3 * seconds:.3f}" for seconds in np.quantile(times, [0.5, 0.99]))]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--requests", type=int, default=5000, help="for each service and number of clients")
    options.add_argument("--train", type=int, help="use only this many training rows")
    arguments = options.parse_args()
    dataset = Dataset.load(arguments.data, "gmsc")
    train, test = dataset.split()
    train, test = train[: arguments.train], test[list(dataset.spec["features"])][: arguments.requests]
    requests = [post("/predict", [row]) for row in records(test)]

    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        model, members = fit(train, dataset.spec_path, Path(folder, "model.json")), list(fit_lightgbm(dataset, train))
        peer = multiprocessing.get_context("spawn").Process(
            target=serve_lightgbm, args=(listener, members), daemon=True
        )
        peer.start()
        with serving(binary(), model, *THRESHOLD) as service:
            ports = {"monobound serve": service.port, "LightGBM behind FastAPI": listener.getsockname()[1]}
            rows = (
                [name, clients, *load(port, requests, clients)] for clients in [1, 8] for name, port in ports.items()
            )
            print_table(
                "One row a request", ["Service", "Clients", "Requests/s", "Median, ms", "99th percentile, ms"], rows
            )

            fingerprint, each = {"fingerprint": service.ask("/model")[1]["fingerprint"]}, arguments.requests // 64
            answers = [answer | fingerprint for answer in records(predict(model, test, *THRESHOLD))]
            rounds = (
                [64 * each * at, crowd(service, records(test), answers, each), f"{service.megabytes():.0f}"]
                for at in range(1, 6)
            )
            print_table(
                "64 clients, some of them bad", ["Requests so far", "Not predict's answer", "Memory, MB"], rounds
            )
        peer.kill()


if __name__ == "__main__":
    main()
