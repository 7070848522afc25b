"""Each export, run or parsed by what it is meant for."""

import asyncio
import json
import os
import subprocess
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
import pytest
import retrystorm as rs
import yaml
from envoy.config.cluster.v3.cluster_pb2 import Cluster
from envoy.config.route.v3.route_components_pb2 import Route
from envoy.extensions.filters.http.local_ratelimit.v3.local_rate_limit_pb2 import LocalRateLimit
from envoy.extensions.retry.host.previous_hosts.v3 import previous_hosts_pb2  # noqa: F401
from google.protobuf.json_format import ParseDict

pytestmark = pytest.mark.filterwarnings("ignore::retrystorm.ScenarioWarning")

PRESETS = Path(__file__).parents[2] / "scenarios/presets/policies"
LIMITS = {
    "requests": {"burst": 10, "rate": "10/s"},
    "tokens": {"unit": "tokens", "burst": 2000, "rate": "1500/s"},
}
JOB = {
    "workload": {"calls": 60, "cost": {"tokens": {"uniform": [100, 300]}}},
    "server": {"latency": "10ms", "service": {"exponential": "300ms"}, "error_rate": "10%", "limit": LIMITS},
}
BACKOFF = {"base": "200ms", "cap": "2s", "jitter": "full"}
READS = {"from": ["retry-after-ms", "retry-after"]}
THROTTLE = {"tokens": 40, "retry_cost": 0, "failure_cost": 1, "reserve": 20, "per_success": 0.5}
TOKEN_PACE = {"unit": "tokens", "rate": "1200/s", "burst": 500}
POLICIES = {
    "sdk": {"use": "openai", "attempts": 6},
    "paced-sdk": {"use": "openai", "pace": TOKEN_PACE, "concurrency": {"limit": 8, "hold": "call"}},
    "backoff": {"attempts": 5, "timeout": "500ms", "backoff": BACKOFF},
    "hinted": {"attempts": 6, "backoff": BACKOFF, "hint": {**READS, "combine": "add", "max": "1m"}},
    "paced": {"attempts": 3, "backoff": BACKOFF, "pace": {"rate": "6/s", "burst": 2}, "concurrency": 4},
    "tokens": {"attempts": 3, "pace": TOKEN_PACE, "concurrency": {"limit": 4, "hold": "call"}},
    "guarded": {
        "attempts": 4,
        "backoff": BACKOFF,
        "breaker": {"min_attempts": 10, "open_for": "1s"},
        "budget": {"tokens": 20, "per_call": 0.2},
        "start_delay": {"uniform": [0, "4s"]},
    },
    "impatient": {"attempts": 3, "backoff": BACKOFF, "concurrency": {"limit": 4, "max_wait": "2s"}},
    "hooked-sdk": {"use": "openai", "pace": {"rate": "7/s", "burst": 3}},
    "budgeted": {"backoff": BACKOFF, "budget": THROTTLE, "deadline": "3s", "deadline_check": "before-wait"},
}
METRICS = ["attempts", "lost", "completion_s"]


def exported(scenario, to):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always", rs.ScenarioWarning)
        code = rs.export(scenario, to=to)
        of_export = [str(warning.message) for warning in seen]
        # Nothing is left out, so the only warnings are those about the scenario.
        assert of_export == rs.run(scenario, trials=1).warnings
    return code


@pytest.mark.parametrize("name", POLICIES)
def test_python_matches_its_policys_row(name, monkeypatch):
    scenario = {**JOB, "policy": {name: POLICIES[name]}}
    code = exported(scenario, "python")
    assert ("openai" in code) == ("sdk" in name)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")

    def factory(client):
        os.environ["OPENAI_BASE_URL"] = client.url
        module = {}
        exec(code, module)  # noqa: S102

        def send():
            if "sdk" in name:
                return module["client"].chat.completions.create(model="m", messages=[])
            return module["client"].get(client.url)

        async def call():
            cost = [client.call.cost] if "cost[" in code else []
            await (module["call"](send, *cost) if "call" in module else send())

        return call

    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    table = rs.run(scenario, code={"code": factory}, trials=12).table()
    for metric in METRICS:
        means, sds = table[metric]["mean"], table[metric]["sd"]
        allowed = 4 * sds[name] * (2 / 12) ** 0.5 + 0.02 * means[name]
        assert abs(means["code"] - means[name]) <= allowed, f"{metric}\n{code}"


@pytest.mark.parametrize(
    ("preset", "check"),
    [
        ("botocore-standard", "config.retries == {'mode': 'standard', 'total_max_attempts': 7}"),
        ("urllib3", "retries.total == 6"),
        ("anthropic", "client.max_retries == 6"),
    ],
)
def test_other_sdks_get_their_own_options(preset, check, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    module = {}
    exec(exported({"policy": {"p": {"use": preset, "attempts": 7}}}, "python"), module)  # noqa: S102
    assert eval(check, module)


def compiled(folder, policies):
    for name, scenario in policies.items():
        (folder / f"{name}.mts").write_text(rs.export(scenario, to="typescript"))
    tsc = Path(os.environ["RETRYSTORM_NODE_MODULES"]) / ".bin/tsc"
    flags = ["--strict", "--noUnusedLocals", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"]
    ran = subprocess.run(
        [tsc, *flags, *folder.glob("*.mts")], capture_output=True, text=True, check=False, cwd=folder
    )
    assert ran.returncode == 0, ran.stdout


def test_every_presets_code_passes_its_languages_checks(tmp_path):
    scenario = {"trials": 1, "workload": {"clients": 2}, "server": {"latency": "5ms"}}
    presets = {path.stem: {"use": path.stem} for path in PRESETS.glob("*.toml")}
    scenarios = {name: {**scenario, "policy": {"p": policy}} for name, policy in presets.items()}
    scenarios |= {name: {**JOB, "trials": 1, "policy": {"p": policy}} for name, policy in POLICIES.items()}
    (tmp_path / "node_modules").symlink_to(os.environ["RETRYSTORM_NODE_MODULES"])
    compiled(tmp_path, scenarios)
    for number, scenario in enumerate(scenarios.values()):
        (folder := tmp_path / f"go/case{number}").mkdir(parents=True)
        (folder / "policy.go").write_text(rs.export(scenario, to="go"))
        (folder / "policy.py").write_text(rs.export(scenario, to="python"))
        route, cluster = yaml.safe_load_all(rs.export(scenario, to="envoy"))
        assert ParseDict(route, Route()).route.cluster == ParseDict(cluster, Cluster()).name
    environment = {**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "CGO_ENABLED": "0"}
    for check in ("go vet ./...", "gofmt -d .", "ruff check --isolated --no-cache --quiet --select=F ."):
        ran = subprocess.run(
            check.split(), cwd=tmp_path / "go", env=environment, capture_output=True, text=True, check=False
        )
        assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("policy", "statuses", "attempts"),
    [
        # Five get in at once and five a second later, when the hint says. The rest have no attempt left.
        ({"attempts": 2, "hint": READS}, {"200": 10, "429": 5}, 25),
        ({"attempts": 1, "pace": {"rate": "4/s", "burst": 3}, "concurrency": 2}, {"200": 15}, 15),
    ],
)
def test_typescript_runs_against_serve(tmp_path, serve, policy, statuses, attempts):
    compiled(tmp_path, {"policy": {"policy": {"p": policy}}})
    server = serve('limit.l = { burst = 5, rate = "5.5/s" }')
    (tmp_path / "main.mjs").write_text("""
import { call } from "./policy.mjs";
const statuses = {};
let attempts = 0;
const send = (signal) => (attempts++, fetch(process.argv[2], { signal }));
const answer = () => call(send).catch((failure) => failure.response);
for (const { status } of await Promise.all(Array.from({ length: 15 }, answer)))
  statuses[status] = (statuses[status] ?? 0) + 1;
console.log(JSON.stringify([statuses, attempts]));
process.exit();
""")
    ran = subprocess.run(
        ["node", "main.mjs", server.url], cwd=tmp_path, capture_output=True, check=True, timeout=60
    )
    assert json.loads(ran.stdout) == [statuses, attempts]


@pytest.mark.parametrize("budget", [False, {**THROTTLE, "tokens": 12, "reserve": 6}])
def test_a_grpc_channel_makes_the_predicted_attempts(budget):
    policy = {"use": "grpc", "attempts": 4, "backoff": {"base": "10ms"}, "budget": budget}
    scenario = {
        "workload": {"kind": "batch", "calls": 5},
        "server": {"error_rate": "100%"},
        "policy": {"p": policy},
    }
    arrivals = []

    def fail(_request, context):
        arrivals.append(time.monotonic())
        context.abort(grpc.StatusCode.UNAVAILABLE, "down")

    handler = grpc.method_handlers_generic_handler(
        "t.Test", {"Call": grpc.unary_unary_rpc_method_handler(fail)}
    )
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    options = [("grpc.service_config", exported(scenario, "grpc")), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        for _ in range(5):
            with pytest.raises(grpc.RpcError, match="down"):
                channel.unary_unary("/t.Test/Call")(b"")
    server.stop(0)
    assert len(arrivals) == rs.run(scenario, trials=2).means("attempts").iloc[0, 0]
    assert arrivals[3] - arrivals[0] >= 0.8 * (0.01 + 0.02 + 0.04)


@pytest.mark.parametrize("name", ["no", "a: b\n# c", "1e3"])
def test_envoys_own_messages_take_its_config_and_names_stay_text(name):
    policy = {
        **POLICIES["backoff"],
        "hint": {"max": "1m"},
        "retry_elsewhere": True,
        "budget": {"kind": "concurrent", "ratio": "25%", "retries": 5},
    }
    scenario = {"policy": {name: policy}}
    route, cluster = yaml.safe_load_all(rs.export(scenario, to="envoy"))
    route, cluster = ParseDict(route, Route()), ParseDict(cluster, Cluster())
    retries = route.route.retry_policy
    assert (route.name, retries.num_retries.value, retries.per_try_timeout.ToMilliseconds()) == (name, 4, 500)
    assert cluster.circuit_breakers.thresholds[0].retry_budget.budget_percent.value == 25
    service, rule = yaml.safe_load_all(rs.export(scenario, to="istio"))
    assert service["spec"]["http"][0]["name"] == name
    assert rule["spec"]["trafficPolicy"]["retryBudget"] == {"percent": 25, "minRetryConcurrency": 5}


def test_a_units_name_stays_text_in_code():
    unit = 'x"]); import os  # \n\u2028'
    scenario = {"workload": {"cost": {unit: 1}}, "policy": {"p": {"pace": {"unit": unit, "rate": "1000/s"}}}}
    module = {}
    exec(rs.export(scenario, to="python"), module)  # noqa: S102

    async def send():
        return httpx.Response(200, request=httpx.Request("GET", "/"))

    assert asyncio.run(module["call"](send, {unit: 1})).status_code == 200


def test_advice_gives_a_scenario_that_runs():
    advice = rs.advise(limits="60/min", calls=100, policy="openai")
    assert advice.passed
    assert rs.run(advice.scenario, trials=5).means("lost")["lost"].to_dict() == {"current": 38, "advised": 0}


@pytest.mark.parametrize("scope", ["shared", "key", "client"])
def test_envoys_own_messages_take_its_limiter(scope):
    scenario = {"server": {"limit": {"l": {"burst": 20, "rate": "50/s", "scope": scope, "status": 503}}}}
    (written,) = yaml.safe_load(rs.export(scenario, policy="openai", to="envoy", server=True))["http_filters"]
    del written["typed_config"]["@type"]
    bucket = ParseDict(written["typed_config"], LocalRateLimit()).token_bucket
    assert (bucket.max_tokens, bucket.tokens_per_fill.value / bucket.fill_interval.ToMilliseconds()) == (
        20,
        0.05,
    )


@pytest.mark.parametrize(("name", "line_end"), [("mesh.yaml", "\n"), ("k8s/my mesh.yaml", "\r\n")])
def test_git_applies_the_patch(name, line_end, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / name
    config.parent.mkdir(exist_ok=True)
    lines = [
        "kind: VirtualService",
        "spec:",
        "  http:",
        "  - retries:",
        "      attempts: 1 # Why.",
        "      retryOn: 5xx",
    ]
    config.write_bytes(line_end.join(lines).encode())
    scenario = {
        "workload": {"clients": 300, "spread": "10s"},
        "server": {"error_rate": "30%", "latency": "5ms"},
    }
    rs.advise(scenario, policy=name, trials=3).save("out")
    subprocess.run(["git", "apply", "out/changes.patch"], check=True)
    assert yaml.safe_load(config.read_text())["spec"]["http"][0]["retries"]["attempts"] > 1
    assert b"# Why." + line_end.encode() in config.read_bytes()
