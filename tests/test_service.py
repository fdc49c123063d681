"""`monobound serve`, on loopback."""

import contextlib
import gzip
import json
import signal
import socket
import subprocess

import pytest
from clients import OVERSIZED, crowd, post, records, serving
from support import ROOT, examples

POLICY = ["--threshold", "0.1,0.3"]


@pytest.fixture(scope="module")
def folder(model, applicants, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    model.save(folder / "model.json")
    applicants.to_csv(folder / "rows.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def service(command, folder):
    with serving(command, folder / "model.json", *POLICY) as service:
        yield service


@pytest.fixture(scope="module")
def rows(applicants):
    return records(applicants)


@pytest.fixture(scope="module")
def expected(predict, run, folder):
    """The answers of `predict` with some options, as the service gives them."""
    named = {"fingerprint": json.loads(run("inspect", folder / "model.json", "--json"))["fingerprint"]}

    def expected(*options):
        scored = predict(folder / "model.json", folder / "rows.csv", *POLICY, *options).replace("", None)
        return [answer | named for answer in records(scored)]

    return expected


def test_the_answers_are_those_of_predict_to_the_bit(service, rows, expected):
    assert service.ask("/predict", rows) == (200, expected())
    assert service.ask("/predict?witness=true&reasons=3", rows) == (200, expected("--witness", "--reasons", 3))
    assert service.ask("/predict", []) == (200, [])


def test_a_bad_row_gets_its_own_error_and_the_others_their_answers(service, rows, expected):
    absent = {name: value for name, value in rows[3].items() if name != "income"}
    bad = [rows[3] | {"age": "old"}, rows[3] | {"age": 1e200}, rows[3] | {"purpose": ["car"]}, absent, 7]
    status, answers = service.ask("/predict", [rows[0], *bad, rows[3] | {"id": 1, "age": str(rows[3]["age"])}])
    assert (status, answers[0], answers[-1]) == (200, expected()[0], expected()[3])
    causes = ["not a number", "too large", "purpose", "income: it is absent", "must be an object"]
    for answer, cause in zip(answers[1:-1], causes, strict=True):
        assert cause in answer["error"] and (answer["decision"], answer["mean"], answer["confident"]) == (
            "refer",
            None,
            False,
        )


def test_a_row_that_gives_a_feature_twice_is_refused(service, rows, expected):
    def twice(key):
        return f'{{"{key}": 1, {json.dumps(rows[3] | {"id": 2})[1:]}'

    escaped = twice("\\u0061ge")
    _, [refused, answered] = service.ask("/predict", f"[{escaped}, {twice('id')}]".encode())
    assert (refused["error"], refused["decision"]) == ("age: it is given twice; send it once", "refer")
    assert answered == expected()[3]
    assert service.ask("/explain", twice("age").encode()) == (400, {"error": refused["error"]})


def test_a_body_that_is_not_json_is_refused_with_its_cause(service, rows):
    text = json.dumps(rows[:1])
    refusals = [
        (json.dumps([{"née": float("nan")}], ensure_ascii=False).encode(), "NaN or Infinity; send null"),
        (json.dumps([{"age": -float("inf")}], indent=1).encode(), "NaN or Infinity; send null"),
        (text.encode("utf-8-sig"), "byte-order mark"),
        (text.encode("utf-16"), "byte-order mark"),
        (gzip.compress(text.encode()), "compressed"),
    ]
    for body, cause in refusals:
        status, answer = service.ask("/predict", body)
        assert status == 400 and cause in answer["error"]
    status, answer = service.ask("/predict", gzip.compress(text.encode()), **{"Content-Encoding": "gzip"})
    assert status == 415 and '"gzip"; send it uncompressed' in answer["error"]


def exchange(service, request):
    """The head and the body of the answer to a client that closes its own half once it has asked."""
    with service.open_socket() as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read().split(b"\r\n\r\n")


def test_a_client_that_half_closes_gets_its_answer(service, rows, expected):
    assert json.loads(exchange(service, post("/predict", rows))[1]) == expected()


def test_head_gets_the_headers_of_get(service):
    request = b"%s /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    (_, body), (head, nothing), (refusal, _) = (
        exchange(service, request % method) for method in [b"GET", b"HEAD", b"PUT"]
    )
    assert head.startswith(b"HTTP/1.1 200") and b"content-length: %d" % len(body) in head and nothing == b""
    assert refusal.startswith(b"HTTP/1.1 405") and b"allow: GET, HEAD" in refusal


def test_clients_that_idle_or_do_not_read_make_way(command, folder, rows, expected):
    with serving(command, folder / "model.json", *POLICY) as service, contextlib.ExitStack() as stack:
        deaf = stack.enter_context(service.open_socket())
        deaf.sendall(post("/predict?witness=true&reasons=20", [{}] * 10_000))
        assert deaf.recv(12) == b"HTTP/1.1 200"
        idle = [stack.enter_context(service.open_socket()) for _ in range(600)]
        assert service.ask("/health")[0] == 200 and service.ask("/predict", rows[:1]) == (200, expected()[:1])
        assert idle[0].recv(1) == b"" and not deaf.makefile("rb").read().endswith(b"}]")


def test_explain_gives_the_commands_explanation(service, rows, run, folder):
    told = json.loads(run("explain", folder / "model.json", folder / "rows.csv", "--row", 1, "--json", *POLICY))
    status, answer = service.ask("/explain", rows[0])
    assert status == 200 and all(answer[key] == told[key] for key in ["mean", "decision", "reason_codes", "shapley"])
    _, [first, second] = service.ask("/explain", [rows[0], rows[0] | {"age": "old"}])
    assert first == answer and "age" in second["error"]


def test_a_request_past_a_limit_is_refused_and_cannot_raise_it(service, rows):
    limits = service.ask("/model")[1]["limits"]
    refusals = [
        (413, "/predict", OVERSIZED),
        (413, "/predict", iter([OVERSIZED])),
        (413, "/predict", [{}] * (limits["rows"] + 1)),
        (413, "/predict", rows[:1] * (limits["unsure_rows"] + 1)),
        (413, "/explain", rows[: limits["explained_rows"] + 1]),
        (400, "/predict?budget=1000000000", rows[:1]),
        (400, "/predict", rows[0]),
        (400, "/predict", b"[" * 10_000),
        (400, "/predict", b"\xff"),
        (405, "/predict", None),
        (404, "/", None),
    ]
    for status, path, body in refusals:
        found, answer = service.ask(path, body)
        assert (found, list(answer)) == (status, ["error"]), path
    assert service.ask("/predict", rows * 4)[0] == 200


def test_the_description_covers_every_path_and_column(service, rows):
    description = service.ask("/openapi.json")[1]
    for path, methods in description["paths"].items():
        query = "?feature=income" if path == "/offer" else ""
        status, answer = service.ask(path + query, rows[:1] if "post" in methods else None)
        # This model has no action.
        assert "`action`" in answer["error"] if path == "/recourse" else status == 200
    schemas = description["components"]["schemas"]
    assert schemas["Row"]["required"] == list(rows[0])
    assert service.ask("/predict", [{}])[1][0].keys() == schemas["Answer"]["properties"].keys()


def test_a_crowd_with_bad_requests_loses_no_answer(service, rows, expected):
    assert crowd(service, rows, expected(), 8) == 0


def test_a_token_is_required_once_it_is_set_and_a_local_name_otherwise(command, folder, service):
    token = "a-token-for-this-test"
    assert service.ask("/model", Host="elsewhere.example")[0] == 403
    with serving(command, folder / "model.json", token=token) as guarded:
        statuses = [guarded.ask("/model", Authorization=f"Bearer {given}")[0] for given in [token, token[:-1], ""]]
        assert [*statuses, guarded.ask("/predict", [])[0], guarded.ask("/health")[0]] == [200, 401, 401, 401, 200]


def test_sigterm_lets_a_request_finish_and_nothing_of_it_is_logged(command, folder, rows, expected):
    body = json.dumps([rows[0], rows[0] | {"age": "a secret"}]).encode()
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    with (
        serving(command, folder / "model.json", *POLICY) as service,
        service.open_socket() as stalled,
        service.open_socket() as client,
    ):
        stalled.sendall(head[:20].encode())
        client.sendall(head.encode())
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        service.process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            service.process.wait(0.3)
        # Half a header is not waited for, while the request in hand still is.
        assert stalled.recv(1) == b""
        client.sendall(body)
        assert json.loads(client.makefile("rb").read().split(b"\r\n\r\n")[-1])[0] == expected()[0]
        assert (service.process.wait(20), service.process.stdout.read()) == (0, "Stopped.\n")


def test_the_manuals_request_is_answered(command, run, tmp_path):
    run("demo", "--out", tmp_path)
    [(start, request)] = [text.split("\n", 1) for text in examples(ROOT / "docs/deploy.md", "sh") if "serve" in text]
    _, _, model, *options = start.removesuffix(" &").split()
    with serving(command, tmp_path / model, *options) as service:
        request = request.replace("127.0.0.1:8000", f"127.0.0.1:{service.port}").replace("curl", "curl --noproxy '*'")
        [answer] = json.loads(subprocess.check_output(request, shell=True, timeout=60))
    [shown] = json.loads(examples(ROOT / "docs/deploy.md", "json")[0])
    assert answer.keys() == shown.keys() and answer["decision"] == shown["decision"]
