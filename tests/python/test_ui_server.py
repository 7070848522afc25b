"""What `retrystorm ui` refuses, and how it stops work that nobody waits for."""

import http.client
import json
from urllib.parse import urlsplit

import pytest
from playing import ui
from serving import HOST, PATIENCE

DESCRIBE = json.dumps(
    {"scenario": {"name": "s", "text": ""}, "question": {"ask": "describe", "rewrites": []}}
)


@pytest.fixture(scope="module")
def port():
    with ui() as address:
        yield urlsplit(address).port


def send(port, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(HOST, port, timeout=PATIENCE)
    connection.request(method, path, body, headers or {})
    return connection.getresponse()


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_its_own_page_is_answered(port, name):
    headers = {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}"}
    assert "answer" in json.load(send(port, "POST", "/engine", DESCRIBE, headers))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "other.example:80", "Origin": "http://other.example:80"},
    ],
)
def test_another_site_is_refused(port, headers):
    assert send(port, "POST", "/engine", DESCRIBE, headers).status == 403
    assert send(port, "GET", "/", None, headers).status == 403


def test_a_large_request_is_refused_before_its_body_is_sent(port):
    assert send(port, "POST", "/engine", None, {"Content-Length": str(2**30)}).status == 413


@pytest.mark.parametrize("path", ["/Cargo.toml", "/../Cargo.toml", "/page/main.js"])
def test_it_serves_no_file(port, path):
    assert send(port, "GET", path).status == 404


def test_a_dropped_request_stops_its_run(port):
    """The server works on 16 requests at once, so these would keep the last one waiting for hours."""
    endless = {"name": "s", "text": "trials = 1_000_000\nworkload.clients = 100_000\ncompare = 'paced'"}
    request = json.dumps({"scenario": endless, "question": {"ask": "run", "width": 600}})
    for _ in range(20):
        response = send(port, "POST", "/engine", request)
        assert "progress" in json.loads(response.readline())
        response.close()
    assert "answer" in json.load(send(port, "POST", "/engine", DESCRIBE))
