"""Independent parsers and plain HTTP against `retrystorm serve`.

A busy machine only makes things late, so lower bounds on time are tight and upper bounds are loose.
Limits that must stay spent refill over minutes or hours.
"""

import errno
import json
import re
import resource
import signal
import socket
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime

import http_sfv
import pytest
import urllib3
from serving import HOST, ONE_AN_HOUR, PATIENCE, means, retrystorm, together

# Headers and bodies.


def assert_is_an_hour_after_the_first_attempt(server, unix_time):
    """Rounding is upwards, so that a client is never early."""
    assert 3600 <= unix_time - float(server.log()[0]["time"]) <= 3601


def assert_is_the_rest_of_the_hour(server, seconds, resolution):
    first, second = (float(row["time"]) for row in server.log())
    # The log is in whole microseconds.
    assert -2e-6 <= seconds - (first + 3600 - second) <= resolution + 2e-6


def go_duration(text):
    hours, minutes, seconds = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?([\d.]+)s", text).groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds)


def structured_list(text):
    members = http_sfv.List()
    members.parse(text.encode())
    return {member.value: dict(member.params) for member in members}


@pytest.mark.parametrize(
    ("form", "header", "parse", "resolution"),
    [
        ("seconds", "retry-after", urllib3.Retry().parse_retry_after, 1),
        ("fractional", "retry-after", float, 0.001),
        ("milliseconds", "retry-after-ms", lambda text: int(text) / 1000, 0.001),
        ("x-amz-retry-after", "x-amz-retry-after", lambda text: int(text) / 1000, 0.001),
    ],
)
def test_a_wait_in_a_header(serve, form, header, parse, resolution):
    server = serve(f'retry_after = "{form}"\n{ONE_AN_HOUR}')
    assert_is_the_rest_of_the_hour(server, parse(server.rejection().headers[header]), resolution)


def test_a_wait_as_an_http_date(serve):
    server = serve(f'retry_after = "date"\n{ONE_AN_HOUR}')
    date = server.rejection().headers["retry-after"]
    assert re.fullmatch(r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", date)
    assert 3600 - PATIENCE < urllib3.Retry().parse_retry_after(date) <= 3601
    assert_is_an_hour_after_the_first_attempt(server, parsedate_to_datetime(date).timestamp())


def test_a_wait_in_the_body_is_rounded_up_in_the_header(serve):
    server = serve(f'retry_after = ["seconds", "body"]\n{ONE_AN_HOUR}')
    answer = server.rejection()
    assert 0 <= int(answer.headers["retry-after"]) - answer.body["retry_after"] < 1
    assert_is_the_rest_of_the_hour(server, answer.body["retry_after"], 0.001)


def test_a_wait_that_is_rounded_down_can_be_zero(serve):
    server = serve('retry_after = { round = "down" }\nlimit.requests = { burst = 1, rate = "1/999ms" }')
    assert {server.ask().headers["retry-after"] for _ in range(5)} == {None, "0"}


def test_no_hint_is_sent_when_none_is_set(serve):
    answer = serve(f'retry_after = "none"\n{ONE_AN_HOUR}').rejection()
    assert answer.status == 429
    assert [name for name in [*answer.headers, *answer.body] if re.search("retry|ratelimit", name)] == []


@pytest.mark.parametrize("prefix", ["x-ratelimit", "ratelimit"])
@pytest.mark.parametrize(
    ("form", "parse", "resolution"),
    [("seconds", int, 1), ("fractional", float, 0.001), ("duration", go_duration, 0.001)],
)
def test_a_reset_from_now(serve, prefix, form, parse, resolution):
    server = serve(f'advertise = {{ names = "{prefix}-{{field}}", reset = "{form}" }}\n{ONE_AN_HOUR}')
    headers = server.rejection().headers
    assert (headers[f"{prefix}-limit"], headers[f"{prefix}-remaining"]) == ("1", "0")
    assert_is_the_rest_of_the_hour(server, parse(headers[f"{prefix}-reset"]), resolution)


@pytest.mark.parametrize(
    ("form", "parse"),
    [
        ("unix", int),
        ("rfc3339", lambda text: datetime.fromisoformat(text).timestamp()),
        ("date", lambda text: parsedate_to_datetime(text).timestamp()),
    ],
)
def test_a_reset_on_the_clock(serve, form, parse):
    server = serve(f'advertise = {{ reset = "{form}" }}\n{ONE_AN_HOUR}')
    assert_is_an_hour_after_the_first_attempt(server, parse(server.rejection().headers["x-ratelimit-reset"]))


def test_the_ietf_fields_are_structured_and_sent_on_successes_too(serve):
    server = serve("""
        advertise = { dialect = "ietf" }
        limit.burst = { kind = "fixed-window", limit = 2, window = "60s", start = "first" }
        limit.daily = { kind = "fixed-window", limit = 1000, window = "1d", start = "first" }
    """)
    success, rejection = server.ask(), server.rejection()
    policies = {"burst": {"q": 2, "w": 60}, "daily": {"q": 1000, "w": 86400}}
    assert structured_list(success.headers["ratelimit-policy"]) == policies
    assert structured_list(success.headers["ratelimit"]) == {"burst": {"r": 1, "t": 60}}
    state = structured_list(rejection.headers["ratelimit"])["burst"]
    assert state["r"] == 0
    assert 60 - PATIENCE < state["t"] <= int(rejection.headers["retry-after"]) <= 60


def test_the_ietf_policy_names_a_unit_of_bytes(serve):
    limit = 'limit.upload = { kind = "sliding-log", unit = "bytes", limit = 900, window = "10s" }'
    answer = serve('advertise = { dialect = "ietf" }\n' + limit, "--cost=bytes=body").ask(body=b"x" * 100)
    policy = {"q": 900, "w": 10, "qu": "content-bytes"}
    assert structured_list(answer.headers["ratelimit-policy"]) == {"upload": policy}
    assert structured_list(answer.headers["ratelimit"])["upload"]["r"] == 800


def test_a_quota_counts_down_in_the_body(serve):
    server = serve('use = "stack-exchange"')
    assert [server.ask().body["quota_remaining"] for _ in range(3)] == [299, 298, 297]


def test_openais_headers_name_each_limit(serve):
    headers = serve('use = "openai"').ask().headers
    assert headers["x-ratelimit-remaining-requests"] == "499"
    assert headers["x-ratelimit-remaining-tokens"] == "29000"
    assert go_duration(headers["x-ratelimit-reset-tokens"]) == 2


def test_anthropics_reset_is_when_the_bucket_is_full(serve):
    server = serve('use = "anthropic"\nlimit.requests = { burst = 5, rate = "2/h" }')
    headers = server.rejection().headers
    assert headers["anthropic-ratelimit-requests-remaining"] == "3"
    reset = datetime.fromisoformat(headers["anthropic-ratelimit-requests-reset"])
    assert_is_an_hour_after_the_first_attempt(server, reset.timestamp())


@pytest.mark.parametrize("status", [429, 403, 503])
def test_a_rejection_is_never_cached_and_explains_itself(serve, status):
    answer = serve(f'limit.hourly = {{ burst = 1, rate = "1/h", status = {status} }}').rejection()
    assert answer.status == status
    assert answer.headers["cache-control"] == "no-store"
    assert answer.headers["content-type"] == "application/json"
    numbers = {"limit": "hourly", "size": 1, "unit": "requests", "cost": 1}
    assert answer.body.items() >= {"reason": "rate_limited", "permanent": False, **numbers}.items()


def test_any_method_and_path_is_an_attempt(serve):
    server = serve("")
    methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"]
    assert {server.ask(method=method, path=f"/a/{method}?b=c").status for method in methods} == {200}
    assert server.stop()["succeeded"] == len(methods)


def test_a_unit_that_the_ietf_draft_lacks_is_not_its_quota_unit(serve):
    limit = 'limit.tokens = { unit = "tokens", burst = 9, rate = "1/s" }\ndefault_cost.tokens = 1'
    answer = serve('advertise = { dialect = "ietf" }\n' + limit).ask()
    assert "qu" not in structured_list(answer.headers["ratelimit-policy"])["tokens"]


def test_replies_are_laid_over_each_other_from_general_to_particular(serve):
    server = serve("""
        advertise.dialect = "custom"
        reply.any = { headers = { x-left = "{remaining:hourly}", x-from = "any" }, body = '{"a": {"b": 1}}' }
        reply.429 = { headers = { x-wait = "{whole_wait}" }, body = '{"a": {"c": "{size}"}, "d": "status"}' }
        reply.rate_limited = { headers.x-from = "reason", body = '{"d": "reason", "e": "reason"}' }
        limit.hourly = { burst = 1, rate = "1/h", reply.body = '{"e": "{limit} of {size}"}' }
    """)
    success, rejection = server.ask(), server.ask()
    assert (success.headers["x-left"], success.headers["x-from"], success.body["a"]) == ("0", "any", {"b": 1})
    assert rejection.headers["x-from"] == "reason"
    assert rejection.headers["x-wait"] == rejection.headers["retry-after"]
    assert rejection.body.items() >= {"a": {"b": 1, "c": 1}, "d": "reason", "e": "hourly of 1"}.items()


def test_docker_hub_counts_pulls_down_in_its_own_headers(serve):
    headers = serve('use = "docker-hub"').ask().headers
    assert (headers["ratelimit-limit"], headers["ratelimit-remaining"]) == ("100;w=21600", "99;w=21600")


def test_stack_exchange_answers_400_with_a_backoff(serve):
    answer = serve('use = "stack-exchange"\nlimit.requests.limit = 1').rejection()
    assert (answer.status, answer.body["error_name"]) == (400, "throttle_violation")
    assert 86_400 - PATIENCE < answer.body["backoff"] <= 86_400


def test_a_thousand_connections_at_once_need_no_second_try(serve):
    """While the server is stopped, only its backlog can take them. One that it drops would time out."""
    server = serve("")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    server.process.send_signal(signal.SIGSTOP)
    connections = [socket.create_connection((HOST, server.port), timeout=5) for _ in range(1_000)]
    for connection in connections:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
    server.process.send_signal(signal.SIGCONT)
    assert {connection.recv(12) for connection in connections} == {b"HTTP/1.1 200"}
    for connection in connections:
        connection.close()


# Identity and cost.

EACH_ONE_AN_HOUR = 'limit.requests = {{ burst = 1, rate = "1/h", scope = "{}" }}'


def test_clients_are_told_apart_by_a_header(serve):
    server = serve(EACH_ONE_AN_HOUR.format("client"), "--client-header=X-User")
    assert [server.ask({"x-user": user}).status for user in "abab"] == [200, 200, 429, 429]
    assert server.rejection().status == 429, "without the header, the address is the client"
    assert [row["client"] for row in server.log()] == list("010122")


def test_without_the_flag_one_address_is_one_client(serve):
    server = serve(EACH_ONE_AN_HOUR.format("client"))
    assert [server.ask({"x-user": user}).status for user in "ab"] == [200, 429]


def test_clients_with_one_key_share_its_limit(serve):
    server = serve(EACH_ONE_AN_HOUR.format("key"), "--client-header=x-user", "--key-header=x-key")
    answers = [server.ask({"x-user": user, "x-key": key}) for user, key in ["a1", "b1", "b2"]]
    assert [answer.status for answer in answers] == [200, 429, 200]


TOKENS = 'limit.tokens = { unit = "tokens", burst = 100, rate = "1/h" }\n'


def test_cost_comes_from_a_header(serve):
    server = serve(TOKENS, "--cost=tokens=x-tokens")
    answers = [server.ask({"x-tokens": cost}) for cost in ["60", "41", "40", "101", "many", "-1"]]
    assert [answer.status for answer in answers] == [200, 429, 200, 429, 400, 400]
    assert (answers[1].body["cost"], answers[1].body["permanent"]) == (41, False)
    assert (answers[3].body["reason"], answers[3].body["permanent"]) == ("too_large", True)
    assert "x-tokens" in answers[4].body["message"]
    assert [row["tokens"] for row in server.log()] == ["60", "41", "40", "101"]


def test_a_cost_past_32_bits_is_refused(serve):
    server = serve(TOKENS, "--cost=tokens=x-tokens")
    assert [server.ask({"x-tokens": str(cost)}).status for cost in [2**32 - 1, 2**32, 2**70]] == [
        429,
        400,
        400,
    ]


def test_a_write_costs_five_of_githubs_points(serve):
    server = serve('use = "github"')
    assert [server.ask(method=method).status for method in ["GET", "POST"]] == [200, 200]
    assert [row["points"] for row in server.log()] == ["1", "5"]


def test_a_missing_cost_header_means_the_default_cost(serve):
    server = serve(TOKENS + "default_cost.tokens = 70", "--cost=tokens=x-tokens")
    assert server.rejection().body["cost"] == 70


def test_cost_comes_from_the_size_of_the_body(serve):
    server = serve(TOKENS, "--cost=tokens=body/4")
    chunked = iter([b"x" * 100, b"x" * 56])
    bodies = [b"x" * 241, chunked, b"x", b""]
    assert [server.ask(method="POST", body=body).status for body in bodies] == [200, 200, 429, 200]
    assert [row["tokens"] for row in server.log()] == ["61", "39", "1", "0"]


# The rest of the model.


def test_a_ban_strikes_one_client_and_ends(serve):
    ban = 'ban = { rejections = 2, window = "1m", duration = "2s", status = 403 }\n'
    server = serve(ban + EACH_ONE_AN_HOUR.format("client"), "--client-header=x-user")
    answers = [server.ask({"x-user": user}) for user in "aaaab"]
    assert [answer.status for answer in answers] == [200, 429, 429, 403, 200]
    assert answers[3].body["reason"] == "banned"
    time.sleep(2)
    assert server.ask({"x-user": "a"}).body["reason"] == "rate_limited"


def test_a_queue_holds_its_size_and_sheds_the_rest(serve):
    server = serve('service = "1s"\nworkers = 1\nqueue.size = 1')
    answers = together(5, server.ask)
    assert Counter((answer.status, answer.body["reason"]) for answer in answers) == {
        (200, "served"): 2,
        (503, "overloaded"): 3,
    }
    assert server.stop()["completion_s"] == pytest.approx(2)


def test_a_concurrency_limit_counts_attempts_in_progress(serve):
    server = serve('service = "1s"\nlimit.open = { kind = "concurrency", limit = 2 }')
    assert sorted(answer.status for answer in together(4, server.ask)) == [200, 200, 429, 429]


def test_latency_is_paid_both_ways_and_service_only_when_admitted(serve):
    server = serve(f'latency = "100ms"\nservice = "200ms"\n{ONE_AN_HOUR}')
    assert 0.4 <= server.ask().seconds < 5
    assert 0.2 <= server.ask().seconds < 5
    assert [row["elapsed_s"] for row in server.log()] == ["0.400000", "0.200000"]


def test_a_fault_answers_with_errors_until_it_ends(serve):
    server = serve('fault.outage = { from = "0s", to = "2s", status = 502 }')
    answer = server.ask()
    assert (answer.status, answer.body["reason"]) == (502, "server_error")
    time.sleep(2.1)
    assert server.ask().status == 200


def test_a_pause_holds_an_attempt_until_it_ends(serve):
    server = serve('fault.stall = { kind = "pause", from = "0s", to = "1s" }')
    assert server.ask().status == 200
    assert time.time() - server.launched >= 1


def test_a_slow_fault_stretches_the_service_time(serve):
    server = serve('service = "50ms"\nfault.crawl = { kind = "slow", from = "0s", to = "1h", factor = 6 }')
    assert server.ask().seconds >= 0.3


def test_a_dropped_attempt_is_logged_when_its_client_gives_up(serve):
    server = serve('fault.hole = { kind = "drop", from = "0s", to = "1h" }')
    with pytest.raises(TimeoutError):
        server.ask(timeout=1)
    server.await_stderr("1 unanswered")
    assert [(row["status"], row["reason"]) for row in server.log()] == [("0", "hung_up")]


def test_a_failing_dependency_fails_the_attempt(serve):
    answer = serve('depends_on = "db"\npolicy = { attempts = 2 }\n[service.db]\nerror_rate = 1.0').ask()
    assert (answer.status, answer.body["reason"]) == (503, "dependency_failed")


# Bad input.


def status_of(server, request):
    with server.connect() as connection:
        connection.sendall(request)
        line = connection.makefile("rb").readline()
    return int(line.split()[1]) if line else None


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"not http at all\r\n\r\n", 400),
        (bytes(range(256)), 400),
        (b"GET / HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"POST / HTTP/1.1\r\ncontent-length: many\r\n\r\n", 400),
        (b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n", None),
        (b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 200 + b"\r\n", 431),
        (b"GET / HTTP/1.1\r\na: ".ljust(64 << 10, b"b"), 431),
        (b"POST / HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % ((32 << 20) + 1), 413),
    ],
    ids=["text", "binary", "header", "length", "chunk", "many headers", "long head", "long body"],
)
def test_a_bad_request_is_refused_and_costs_nothing(serve, request_, status):
    server = serve(ONE_AN_HOUR)
    assert status_of(server, request_) == status
    assert server.ask().status == 200
    assert server.stop()["attempts"] == 1


@pytest.mark.parametrize(("size", "status"), [(64 << 10, 200), ((64 << 10) + 1, 431), (100 << 10, 431)])
def test_a_head_of_64_kib_is_the_largest(serve, size, status):
    assert status_of(serve(""), b"GET / HTTP/1.1\r\na: ".ljust(size - 4, b"b") + b"\r\n\r\n") == status


@pytest.mark.parametrize("body", [b"{", b'{"max_tokens": -1}', b'{"max_tokens": 5000000000}', b"[" * 10_000])
def test_a_prompt_that_cannot_be_costed_is_refused(serve, body):
    answer = serve('use = "openai"').ask({"content-type": "application/json"}, "POST", body=body)
    assert (answer.status, answer.body["error"]["type"]) == (400, "invalid_request_error")


def test_a_body_of_32_mib_is_the_largest(serve):
    server = serve("", "--cost=bytes=body")
    assert server.ask(method="POST", body=bytes(32 << 20)).status == 200
    # It announces no length, and stops one byte past the limit.
    chunk = b"%x\r\n%b\r\n" % (1 << 20, bytes(1 << 20))
    chunked = b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n" + chunk * 32 + b"1\r\nx"
    assert status_of(server, chunked) == 413
    assert [row["bytes"] for row in server.log()] == [str(32 << 20)]


@pytest.mark.parametrize("reset", [False, True], ids=["closed", "reset"])
def test_dropped_connections_leave_it_serving(serve, reset):
    server = serve('service = "100ms"')
    starts = [b"", b"GET / HT", b"POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nabc", b"GET / HTTP/1.1\r\n\r\n"]
    for start in starts * 10:
        with server.connect() as connection:
            connection.sendall(start)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
    assert server.ask().status == 200
    assert 1 <= server.stop()["attempts"] <= 11, "only whole requests count"


def test_a_stalled_request_holds_up_no_one_else(serve):
    server = serve("")
    with server.connect() as stalled:
        stalled.sendall(b"GET / HT")
        assert server.ask(timeout=10).status == 200
        assert server.stop()["attempts"] == 1


def test_hanging_up_frees_the_worker_with_cancel(serve):
    server = serve('service = "1h"\nworkers = 1\nqueue.size = 0\ncancel = true')
    for count in (1, 2):
        with pytest.raises(TimeoutError):
            server.ask(timeout=0.5)
        server.await_stderr(f"{count} unanswered")
    assert server.stop()["timeouts"] == 2


def test_credentials_reach_no_log_or_report(serve, tmp_path):
    flags = ["--client-header=x-api-key", "--key-header=authorization", "--cost=tokens=x-tokens"]
    server = serve(ONE_AN_HOUR, *flags, f"--out={tmp_path}")
    names = ["x-api-key", "authorization", "cookie", "idempotency-key", "user-agent"]
    headers = {name: f"hush-{name}" for name in names}
    answers = [
        server.ask(headers | extra, "POST", "/hush-path?key=hush-query", b"hush-body")
        for extra in ({}, {}, {"x-tokens": "hush-cost"})
    ]
    assert [answer.status for answer in answers] == [200, 429, 400]
    assert status_of(server, b"GET /?key=hush-query HTTP/1.1\r\nauthorization hush\r\n\r\n") == 400
    assert server.stop()["attempts"] == 2
    written = [server.stdout, server.stderr, *tmp_path.iterdir()]
    assert {"attempts.csv", "report.html", "result.json"} <= {path.name for path in written}
    assert [path.name for path in written if b"hush-" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("scenario", "name"),
    [
        ("server.conflict = true", "server.conflict"),
        ('server.queue.order = "priority"', "server.queue.order"),
        ("server.respect_deadline = true", "server.respect_deadline"),
        ('server.depends_on = "db"\n[service.db]', "server.depends_on"),
        ('[background.cron]\npolicy = "full-jitter"', "background"),
    ],
)
def test_a_setting_that_cannot_be_served_is_refused_by_name(tmp_path, scenario, name):
    (tmp_path / "s.toml").write_text(scenario)
    refused = retrystorm("serve", tmp_path / "s.toml", "--port=0", "--for=1s")
    assert refused.returncode == 2
    assert name in refused.stderr
    assert "served live" in refused.stderr
    assert "listening" not in refused.stderr


def test_a_port_in_use_is_an_error(serve):
    port = serve("").port
    refused = retrystorm("serve", f"--port={port}", "--for=1s")
    assert refused.returncode == 2
    assert f"cannot listen on {HOST}:{port}" in refused.stderr


# The log and the report.


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, None], ids=["SIGINT", "SIGTERM", "--for"])
def test_every_way_to_stop_writes_the_report(serve, tmp_path, how):
    server = serve(ONE_AN_HOUR, f"--out={tmp_path}", *([] if how else ["--for=2s"]))
    server.rejection()
    report = server.stop(how) if how else server.report()
    assert (report["attempts"], report["succeeded"], report["rejected"]) == (2, 1, 1)
    assert means((tmp_path / "result.json").read_text()) == report
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_the_log_and_the_counts_appear_while_it_serves(serve, tmp_path):
    server = serve(ONE_AN_HOUR, f"--out={tmp_path}")
    server.rejection()
    server.await_stderr("2 attempts: 1 succeeded, 1 rejected")
    header, *rows = (tmp_path / "attempts.csv").read_text().splitlines()
    assert header == "time,client,call,status,reason,elapsed_s"
    assert [row.split(",")[3:5] for row in rows] == [["200", "served"], ["429", "rate_limited"]]
    assert server.launched <= float(rows[0].split(",")[0]) <= time.time()


def test_an_attempt_that_is_open_at_the_end_is_logged_as_unanswered(serve):
    server = serve('service = "1h"\nworkers = 1\nqueue.size = 0')
    with ThreadPoolExecutor(2) as pool:
        attempts = [pool.submit(server.ask) for _ in range(2)]
        # One is shed only once the other holds the worker.
        server.await_stderr("1 errors")
        assert [row["status"] for row in server.log()] == ["503", "0"]
    assert sum(isinstance(attempt.exception(), ConnectionError) for attempt in attempts) == 1


@pytest.fixture(params=["attempts.csv", "stderr"])
def recorded(request, serve, tmp_path):
    """A server, its report and its log, after five attempts of three calls. The last call cannot be paid."""
    to_file = request.param == "attempts.csv"
    flags = ["--client-header=x-user", "--cost=tokens=x-tokens", *[f"--out={tmp_path}"] * to_file]
    server = serve(TOKENS + "default_cost.tokens = 1", *flags)
    for user, call in ["a1", "b2", "a3", "a3", "a3"]:
        server.ask({"x-user": user, "idempotency-key": call, "x-tokens": "40"})
    return server, server.stop(), tmp_path / "attempts.csv" if to_file else server.stderr


def test_its_log_replays_as_calls_with_their_costs(recorded):
    server, _, log = recorded
    replay = ["--set=workload.kind=replay", f"--set=workload.file={log}"]
    once = ["--policy=no-jitter", "--set=policy.*.attempts=1"]
    run = retrystorm("run", server.scenario, *replay, *once, "--trials=2", "--format=json")
    assert run.returncode == 0, run.stderr
    report = means(run.stdout)
    assert (report["calls"], report["succeeded"], report["rejected"]) == (3, 2, 1)


def test_its_log_gives_the_same_figures_when_observed(recorded):
    server, report, log = recorded
    run = retrystorm("run", server.scenario, "--observed", log, "--trials=2", "--format=json")
    assert run.returncode == 0, run.stderr
    assert (report["calls"], report["attempts"], report["rejected"], report["lost"]) == (3, 5, 3, 1)
    assert json.loads(run.stdout)["observed"]["metrics"] == pytest.approx(report, abs=1e-5)


# Fleets.


def test_a_gateway_passes_a_services_rejection_on_with_its_headers(serve):
    gateway = 'pass_through = true\ndepends_on = "api"\npolicy.attempts = 1\n'
    answer = serve(f"{gateway}[service.api]\nadvertise = {{}}\n{ONE_AN_HOUR}").rejection()
    assert (answer.status, answer.body["limit"], answer.headers["x-ratelimit-remaining"]) == (
        429,
        "requests",
        "0",
    )


def test_a_broken_replica_is_ejected(serve):
    fleet = 'replicas = 2\nbalance = "round-robin"\noutlier = { failures = 2, max = "50%" }\n'
    server = serve(fleet + 'fault.f = { replicas = [1], from = 0, to = "1h" }')
    assert [server.ask().status for _ in range(7)] == [503, 200, 503, 200, 200, 200, 200]


@pytest.mark.parametrize(
    ("provider", "header", "second_key"),
    [
        ("slack", "authorization", 200),
        ("shopify", "x-shopify-access-token", 200),
        ("gitlab", "authorization", 429),
    ],
)
def test_a_provider_tells_keys_apart_by_its_own_header(serve, provider, header, second_key):
    """GitLab's anonymous limit goes by address."""
    server = serve(f'use = "{provider}"\nlimit.requests = {{ kind = "quota", limit = 1 }}')
    statuses = [server.ask(headers={header: key}).status for key in ("first", "first", "second")]
    assert statuses == [200, 429, second_key]


def test_a_replica_that_goes_down_resets_its_requests_and_refuses_connections_until_it_is_back(serve):
    server = serve('service = "4s"\nfault.crash = { kind = "restart", from = "3s", to = "6s" }')
    with pytest.raises(ConnectionResetError) as reset:
        server.ask()
    assert reset.value.errno == errno.ECONNRESET
    time.sleep(0.3)
    with pytest.raises(ConnectionRefusedError):
        server.connect()
    time.sleep(3)
    assert server.ask().status == 200
    assert [(row["status"], row["reason"]) for row in server.log()] == [
        ("0", "replica_down"),
        ("200", "served"),
    ]
