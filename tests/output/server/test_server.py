import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import minrisk
from examples.make_loans import make_loans
from minrisk.output.server.request_reading import MOST_BYTES

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.MinriskWarning")
LOANS = (
    make_loans(400).drop("note").with_columns(make_loans(400)["housing"].replace("family", "<b>x"))
)
ROW = {"duration": 48, "income": 21000, "housing": "rent"}


def train(**options):
    return minrisk.train(LOANS, "outcome", model="naive", **options)


@contextmanager
def serving(path, **environment):
    command = [sys.executable, "-m", "minrisk", "serve", path, "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            yield process, int(process.stderr.readline().rpartition(":")[2])
        finally:
            process.kill()


def ask(port, path="/predict", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, sent, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    predictor, path = (
        train(costs={("bad", "good"): "duration/6"}),
        tmp_path_factory.mktemp("s") / "m",
    )
    predictor.save(path)
    with serving(path) as (_, port):
        yield predictor, port


@pytest.mark.parametrize(
    "change", [{}, {"housing": None, "income": "21000"}, {"housing": " RENT", "loan_id": 7}]
)
@pytest.mark.parametrize("explain", [0, 2])
def test_it_answers_as_predict_does(served, change, explain):
    predictor, port = served
    requests = [[ROW | change | {"duration": d}] * (1 + d % 3) for d in range(6, 22)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda rows: ask(port, f"/predict?explain={explain}", rows), requests)
        )
    for rows, (status, answer) in zip(requests, answers):
        assert (status, answer["rows"], answer["classes"]) == (200, len(rows), ["bad", "good"])
        expected = predictor.predict(rows, explain=explain).to_dicts()
        assert answer["predictions"] == list(map(pytest.approx, expected))


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"[{", 400, "not JSON"),
        (b"\xff\xfe", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b" " * (MOST_BYTES + 1), 413, "bytes"),
        ([{}] * 10_001, 413, "rows"),
        (ROW, 422, "list of objects"),
        ([], 422, "list of objects"),
        ([ROW | {"incom": 1}], 422, "Did you mean 'income'"),
        ([ROW, {"duration": 1}], 422, "Row 2 lacks 'income', 'housing'"),
        ([ROW | {"income": [1]}], 422, "list or a record"),
        ([ROW | {"income": 1e300}], 422, "too large"),
        ([ROW | {"duration": None}], 422, "need a number"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_names_its_cause(served, body, status, cause):
    found, answer = ask(served[1], body=body)
    assert found == status
    assert cause in answer["error"]


def test_a_row_gets_no_more_reasons_than_the_model_has_columns(served):
    (row,) = ask(served[1], "/predict?explain=1000", [ROW])[1]["predictions"]
    assert [key for key in row if key.startswith("reason")] == ["reason_1", "reason_2", "reason_3"]


def test_nan_is_a_gap_but_not_inside_a_string(served):
    port, gaps = served[1], ["income", "housing"]
    answer = ask(port, body=[ROW | dict.fromkeys(gaps, float("nan"))])
    assert answer == ask(port, body=[ROW | dict.fromkeys(gaps)])
    assert answer[0] == 200
    assert 'a " NaN' in ask(port, body=[ROW | {'a " NaN': float("nan")}])[1]["error"]


def test_a_client_that_waits_is_not_asked_for_a_large_body(served):
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    with socket.create_connection(("127.0.0.1", served[1]), timeout=30) as connection:
        connection.sendall(f"{head}Content-Length: {MOST_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/predict", {"Content-Length": "30000000"}, 413),
        ("/predict", {"Content-Length": "30000000", "Expect": "100-continue"}, 413),
        ("/predict", {}, 413),
        ("/predict?explain=x", {}, 400),
    ],
)
def test_a_client_that_sends_everything_first_hears_the_refusal(served, path, headers, status):
    with closing(http.client.HTTPConnection("127.0.0.1", served[1], timeout=30)) as connection:
        pieces = (b" " * 1_000_000 for _ in range(30))
        connection.request("POST", path, pieces, headers | {"Connection": "close"})
        response = connection.getresponse()
        assert (response.status, list(json.loads(response.read()))) == (status, ["error"])


def test_rows_in_other_units_need_to_be_accepted(served):
    rows = [ROW | {"income": 100 * income} for income in range(20_000, 50_000, 5000)]
    status, answer = ask(served[1], body=rows)
    assert status == 422
    assert "'income' seems to be in other units" in answer["error"]
    assert "give ?accept_units=true" in answer["error"]
    assert ask(served[1], "/predict?accept_units=true", rows)[1]["rows"] == len(rows)


def test_the_other_routes_and_the_host(served):
    port = served[1]
    assert ask(port, "/health")[1]["status"] == "ok"
    assert ask(port, "/model")[1]["target"] == "outcome"
    post = ask(port, "/openapi.json")[1]["paths"]["/predict"]["post"]
    assert post["requestBody"]["content"]["application/json"]["schema"]["items"][
        "required"
    ] == list(ROW)
    assert ask(port, "/model", Host="example.org")[0] == 400
    assert ask(port, "/predict?explain=x", [ROW])[0] == 400
    assert "units" in ask(port, body=[ROW | {"income": 9e9}])[1]["notices"][0]


def test_another_address_needs_a_token(run, monkeypatch):
    monkeypatch.delenv("MINRISK_TOKEN", raising=False)
    assert "MINRISK_TOKEN" in run("serve absent.minrisk --host 0.0.0.0", status=2).stderr


def test_a_token_a_replaced_file_and_the_end(tmp_path):
    train().save(path := tmp_path / "m")
    key = {"Authorization": "Bearer secret"}
    with serving(path, MINRISK_TOKEN="secret") as (process, port):
        assert ask(port, body=[ROW])[0] == ask(port, "/model", Authorization="Bearer x")[0] == 401
        assert ask(port, body=[ROW], **key)[1]["predictions"][0]["prediction"] == "bad"
        train(costs={("good", "bad"): 1000}).save(path)
        assert ask(port, body=[ROW], **key)[1]["predictions"][0]["prediction"] == "good"
        path.write_bytes(path.read_bytes()[:200])
        assert ask(port, body=[ROW | {"housing": "confidential"}], **key)[0] == 200
        assert ask(port, "/health")[1]["warning"]
        connection, body = http.client.HTTPConnection("127.0.0.1", port), json.dumps([ROW]).encode()
        connection.request("POST", "/predict", body[:5], key | {"Content-Length": str(len(body))})
        ask(port, "/health")  # by now the half request has been seen
        process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        connection.send(body[5:])
        assert connection.getresponse().status == 200
        connection.close()
        assert process.wait(30) == 0
        assert "confidential" not in process.stderr.read()
