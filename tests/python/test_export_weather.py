"""Exported code in bad weather. In each language it must make the attempts that the simulation predicts."""

import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
from serving import HOST, RETRYSTORM

sys.path.insert(0, str(Path(__file__).parents[2] / "benches"))
import servers

DRIVERS = Path(__file__).parent / "export_drivers"
POLICY = """attempts = 3
timeout = "30s"
backoff = { kind = "constant", base = "100ms", jitter = "none" }
hint = { from = ["retry-after-ms", "retry-after"], max = "1000h" }
"""
SPENT = 'limit.l = { burst = 1, rate = "1/h", initial = 0 }\n'
DOWN = 'error_rate = "100%"'
STREAM = 'service = "100ms"\nservice_per.output_tokens = "10ms"'
ONE_AT_A_TIME = 'concurrency = { limit = 1, hold = "call" }\n'
TWO_AT_A_TIME = 'concurrency = { limit = 2, hold = "call" }'


@dataclass
class Weather:
    server: str
    policy: str = ""
    calls: int = 1
    streams: bool = False
    cancel_after: float = 25
    # How much sooner than the simulation the real calls may end.
    leeway: float = 0.05
    # What stands in for `serve`.
    instead: str = ""
    # For what cannot be simulated.
    attempts: int | None = None


def hinted(form, wait):
    return f'{SPENT}retry_after = {{ form = "{form}", wait = "{wait}" }}'


RESTART = 'service = "1s"\nfault.f = { kind = "restart", from = "%s", to = "1h" }'
WEATHER = {
    "Retry-After in seconds": Weather(hinted("seconds", "1s")),
    "a fractional Retry-After": Weather(hinted("fractional", "700ms")),
    "retry-after-ms": Weather(hinted("milliseconds", "700ms")),
    # A date is in whole seconds, so the wait depends on when in a second the answer comes.
    "Retry-After as a date": Weather(hinted("date", "2s"), leeway=2),
    "a hint of 30 days": Weather(hinted("seconds", "720h"), cancel_after=3),
    "5xx": Weather(DOWN),
    "a status that is not retried": Weather(DOWN + "\nerror_status = 400"),
    "a refused connection": Weather(RESTART % "0s", 'retry_on = ["connect"]', instead="closed"),
    "a reset": Weather(RESTART % "1ms", 'retry_on = ["connect", "reset"]', instead="resetting"),
    "a reset that is not retried": Weather(RESTART % "1ms", 'retry_on = ["connect"]', instead="resetting"),
    "an answer after 6 s": Weather('service = "6s"'),
    "a deadline in the pacer's line": Weather(
        "", 'pace.rate = "1/h"\ndeadline = "1s"\ndeadline_check = "interrupt"', calls=2
    ),
    "a deadline": Weather('service = "6s"', 'deadline = "1s"'),
    "streams behind a semaphore": Weather(STREAM, TWO_AT_A_TIME, calls=6, streams=True),
    "the caller's own cancel": Weather('service = "20s"', cancel_after=2),
    "a mistyped scheme": Weather("", instead="mistyped", attempts=1),
    "a breaker": Weather(DOWN, ONE_AT_A_TIME + 'breaker = { consecutive = 4, open_for = "1m" }', calls=5),
    "a budget": Weather(DOWN, ONE_AT_A_TIME + "budget = { tokens = 3, per_call = 0.5 }", calls=6),
    # Each answer has 100 tokens. If the estimates stood, the calls would take next to no time.
    "estimates that settle": Weather(
        "",
        ONE_AT_A_TIME + 'pace = { unit = "output_tokens", rate = "200/s", burst = 100, estimate = 1 }',
        calls=5,
        # The bucket fills while a client starts up, and the first answer's debt then counts from later.
        leeway=0.5,
    ),
    "a line that spills over": Weather(
        "",
        'pace = { rate = "1/h", burst = 2, max_wait = "1s" }\nfallback = { to = "second", policy.attempts = 1 }',
        calls=5,
    ),
}
# Each with what `--to` takes, its preset, and the API that the preset's client speaks.
TARGETS = {
    "httpx": ("python", "false", "openai"),
    "openai": ("python", '"openai"', "openai"),
    "anthropic": ("python", '"anthropic"', "anthropic"),
    "fetch": ("typescript", "false", "openai"),
    "openai-node": ("typescript", '"openai-node"', "openai"),
    "go": ("go", "false", "openai"),
}


def command(*arguments, **options):
    ran = subprocess.run(arguments, capture_output=True, text=True, check=False, timeout=120, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def server_table(weather, api):
    return f"""api = {{ like = "{api}", cost.output_tokens = "output" }}
{weather.server}
[workload]
clients = 1
calls = {weather.calls}
cost.output_tokens = 100
[service.second]
"""


def prepared(folder, weather, target):
    """Exports the policy into `folder`, and returns the simulated row."""
    to, preset, api = TARGETS[target]
    folder.mkdir()
    (folder / "s.toml").write_text(
        f'trials = 1\nhorizon = "{weather.cancel_after}s"\n[server]\n{server_table(weather, api)}'
        f"[policy.p]\nuse = {preset}\n{POLICY}{weather.policy}"
    )
    code = command(RETRYSTORM, "export", "s.toml", "--to", to, cwd=folder)
    name = {"python": "policy.py", "typescript": "policy.mts", "go": "policy.go"}[to]
    (folder / name).write_text(code.replace("package retry", "package main"))
    return json.loads(command(RETRYSTORM, "run", "s.toml", "--format=json", cwd=folder))["rows"][0]["metrics"]


def built(root, folders, to):
    """The command that runs the driver in any of the `folders`."""
    driver = {"python": "drive.py", "typescript": "drive.mjs", "go": "drive.go"}[to]
    for folder in folders:
        shutil.copy(DRIVERS / driver, folder)
    if to == "python":
        return [sys.executable, driver]
    if to == "typescript":
        modules = Path(os.environ["RETRYSTORM_NODE_MODULES"])
        (root / "node_modules").symlink_to(modules)
        flags = [
            "--strict",
            "--noUnusedLocals",
            "--skipLibCheck",
            "--target",
            "es2022",
            "--module",
            "nodenext",
        ]
        command(modules / ".bin/tsc", *flags, *root.glob("*/policy.mts"), cwd=root)
        return ["node", driver]
    # Debian keeps x/time/rate there.
    environment = {**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "CGO_ENABLED": "0"}
    command("go", "vet", "./...", cwd=root, env=environment)
    for folder in folders:
        command("go", "build", "-o", "drive", cwd=folder, env=environment)
    return ["./drive"]


@pytest.fixture
def broken_addresses():
    with socket.socket() as closed, socket.create_server((HOST, 0)) as resetting:
        closed.bind((HOST, 0))

        def reset_each():
            while True:
                try:
                    connection, _ = resetting.accept()
                except OSError:
                    return
                connection.recv(1)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                connection.close()

        threading.Thread(target=reset_each, daemon=True).start()
        yield {
            "closed": f"http://{HOST}:{closed.getsockname()[1]}",
            "resetting": f"http://{HOST}:{resetting.getsockname()[1]}",
            "mistyped": f"htp://{HOST}:{closed.getsockname()[1]}",
        }


@pytest.mark.parametrize("target", TARGETS)
def test_exported_code_makes_the_predicted_attempts(target, tmp_path, serve, broken_addresses):
    to, _, api = TARGETS[target]
    folders = {name: tmp_path / f"case{number}" for number, name in enumerate(WEATHER)}
    rows = {name: prepared(folders[name], weather, target) for name, weather in WEATHER.items()}
    driver = built(tmp_path, folders.values(), to)
    second = serve(server_table(Weather(""), api)).url
    dummies = {
        f"{name}_{key}": value
        for name in ("OPENAI", "ANTHROPIC")
        for key, value in [("API_KEY", "dummy"), ("BASE_URL", broken_addresses["closed"])]
    }
    urls = {
        name: broken_addresses.get(weather.instead) or serve(server_table(weather, api)).url
        for name, weather in WEATHER.items()
    }

    def disagreement(name):
        weather = WEATHER[name]
        job = {
            "urls": [urls[name], second] if "fallback" in weather.policy else [urls[name]],
            "calls": weather.calls,
            "streams": weather.streams,
            "cancel_after": weather.cancel_after,
            # Time for any attempt that a cancel fails to stop.
            "linger": 0.3,
        }
        real = json.loads(command(*driver, json.dumps(job), cwd=folders[name], env={**os.environ, **dummies}))
        attempts, lost, seconds = (rows[name][key]["mean"] for key in ("attempts", "lost", "completion_s"))
        if weather.attempts:
            attempts, lost, seconds = weather.attempts, weather.calls, 0
        # A busy machine can only make the real calls slower, so their time has a lower bound alone.
        agrees = (real["attempts"], real["succeeded"]) == (attempts, weather.calls - lost)
        if not agrees or real["seconds"] < seconds - weather.leeway:
            return f"{name}: {real}, but simulated {attempts} attempts, {lost} lost, {seconds} s"
        return None

    with ThreadPoolExecutor(4) as pool:
        found = list(filter(None, pool.map(disagreement, WEATHER)))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("preset", "send"),
    [
        ("stripe", "lambda key: stripe.Customer.create_async(idempotency_key=key)"),
        ("botocore-standard", "lambda: asyncio.to_thread(bedrock.converse, modelId='m', messages=[])"),
    ],
)
@pytest.mark.parametrize(("server", "attempts"), [("", 1), (DOWN, 4), (SPENT, 4), (RESTART % "0s", 4)])
def test_code_around_stripe_and_boto3_knows_their_failures(preset, send, server, attempts, tmp_path, serve):
    provider = "stripe" if preset == "stripe" else "bedrock"
    url = serve(f'use = "{provider}"\n{server}').url
    (tmp_path / "s.toml").write_text(
        f'[policy.p]\nuse = "{preset}"\nattempts = 4\nretry_on = [429, "5xx"]\nbackoff = false\nhint = false\nbudget = false'
    )
    script = f"""{command(RETRYSTORM, "export", "s.toml", "--to=python", cwd=tmp_path)}
if "stripe" in globals():
    stripe.api_key, stripe.api_base = "dummy", "{url}"
else:
    import boto3
    keys = dict(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
    bedrock = boto3.client("bedrock-runtime", endpoint_url="{url}", config=config, **keys)
import asyncio
try:
    asyncio.run(call({send}))
    print(attempts.statistics["attempt_number"], "succeeded")
except Exception:
    print(attempts.statistics["attempt_number"], "failed")
"""
    assert command(sys.executable, "-c", script).split() == [
        str(attempts),
        "failed" if server else "succeeded",
    ]


def test_serve_sends_the_first_token_and_later_the_rest(serve):
    server = serve(
        server_table(Weather('service = "100ms"\nservice_per.output_tokens = "20ms"'), "anthropic")
    )
    started = time.monotonic()
    with urllib.request.urlopen(server.url, b'{"stream": true, "max_tokens": 100}') as stream:
        arrivals = {line: time.monotonic() - started for line in stream}
    first, last = (arrivals[f"event: {name}\n".encode()] for name in ("content_block_delta", "message_stop"))
    assert first >= 0.1 and last >= 2.1 and last - first > 1


@pytest.mark.parametrize(
    ("changes", "keys"),
    [([], 1), (["--set=server.limit.requests.scope=key", "--set=workload.keys=2"], 2)],
)
def test_real_nginx_rejects_what_the_herd_predicts(changes, keys, serve):
    # At this rate no token comes back while the herd arrives, however slow the machine.
    scenario = [
        "herd",
        "--rate=1/min",
        "--policy=full-jitter",
        "--set=policy.*.attempts=1",
        "--trials=1",
        *changes,
    ]
    scenario.append('--set=server.retry_after={wait="5s",jitter={add="4s"}}')
    config = command(RETRYSTORM, "export", *scenario, "--to=nginx")
    predicted = json.loads(command(RETRYSTORM, "run", *scenario, "--format=json"))["rows"][0]["metrics"]
    in_http, in_location = config.split("# In the location")
    port = servers.free_port()
    location = f"location / {{ # {in_location} proxy_pass {serve('').url}; }}"

    def ask(number):
        request = urllib.request.Request(
            f"http://{HOST}:{port}", headers={"Authorization": f"k{number % keys}"}
        )
        try:
            with urllib.request.urlopen(request) as answer:
                return answer.status, answer.headers["Retry-After"]
        except urllib.error.HTTPError as error:
            return error.code, error.headers["Retry-After"]

    with (
        servers.nginx_with(f"{in_http} server {{ listen {HOST}:{port}; {location} }}", port),
        ThreadPoolExecutor(20) as pool,
    ):
        answers = list(pool.map(ask, range(100)))
    assert sum(status == 429 for status, _ in answers) == predicted["rejected"]["mean"] == 100 - 20 * keys
    assert set(answers) == {(200, None), (429, "6"), (429, "7"), (429, "8"), (429, "9")}
