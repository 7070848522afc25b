"""Real client code in simulated time."""

import asyncio
import datetime
import os
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import aiohttp
import aiolimiter
import httpx
import openai
import pytest
import requests
import retrystorm as rs
import tenacity
from serving import together

pytestmark = pytest.mark.filterwarnings("ignore::retrystorm.ScenarioWarning")

BUCKET = {"burst": 20, "rate": "10/s"}
HERD = {"workload": {"calls": 100}, "server": {"limit": {"requests": BUCKET}, "retry_after": "none"}}
SLOW = {"workload": {"calls": 6}, "server": {"service": "1s"}}
LOCK = threading.Lock()
SEMAPHORE = threading.Semaphore(2)


def figures(factory, scenario=HERD, metrics=("rejected", "lost", "completion_s"), trials=1, **changes):
    result = rs.run(scenario, policies=[], code={"mine": factory}, trials=trials, **changes)
    return list(result.means(*metrics).iloc[0])


def seconds(factory, scenario=SLOW):
    lost, completion = figures(factory, scenario, ("lost", "completion_s"))
    assert lost == 0
    return round(completion, 3)


def with_openai(sdk_class, **options):
    def factory(client):
        sdk = sdk_class(base_url=client.url, api_key="dummy", **options)
        return lambda: sdk.chat.completions.create(model="m", messages=[])

    return factory


@pytest.mark.parametrize("sdk", [openai.OpenAI, openai.AsyncOpenAI])
@pytest.mark.parametrize(
    ("retries", "hint", "expected"),
    [
        (2, "none", [222, 66, 1.5]),
        (2, "seconds", [210, 60, 2]),
        (8, "none", [283, 0, 14.9]),
        (8, "seconds", [360, 0, 8]),
    ],
)
def test_openai_in_the_herd_does_what_a_separate_harness_found(sdk, retries, hint, expected):
    found = figures(with_openai(sdk, max_retries=retries), set={"server.retry_after": hint}, trials=4)
    assert found == pytest.approx(expected, rel=0.04 if hint == "none" else 1e-6)


def test_tenacity_and_aiolimiter_in_the_herd():
    def retrying(client):
        @tenacity.retry(wait=tenacity.wait_random_exponential(0.5, max=8))
        def call():
            client.send().raise_for_status()

        return call

    def limited(client):
        limiter = aiolimiter.AsyncLimiter(20, 2)

        async def call():
            async with limiter:
                (await client.send()).raise_for_status()

        return call

    assert figures(retrying, trials=60) == pytest.approx([313, 0, 12.3], rel=0.06)
    assert figures(limited) == pytest.approx([0, 0, 8], abs=1e-5)


def with_requests(client):
    session = requests.Session()
    retry = requests.adapters.Retry(20, allowed_methods=None)
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
    return lambda: session.post(client.url, data=iter([b"in ", b"chunks"])).raise_for_status()


def with_aiohttp(client):
    session = aiohttp.ClientSession()

    async def call():
        while True:
            async with session.post(client.url, json={}) as response:
                if response.ok:
                    return await response.json()
            await asyncio.sleep(int(response.headers["Retry-After"]))

    return call


def with_httpx(client):
    session = httpx.Client()

    def call():
        while (response := session.get(client.url)).is_error:
            time.sleep(int(response.headers["Retry-After"]))

    return call


@pytest.mark.parametrize("factory", [with_requests, with_aiohttp, with_httpx])
def test_every_http_library_obeys_the_same_hints(factory):
    # Ten calls get through each second, so 80 + 70 + ... + 10 are rejected.
    assert figures(factory, set={"server.retry_after": "seconds"}) == pytest.approx([360, 0, 8])


def test_two_programs_are_not_called_the_same():
    result = rs.run(HERD, policies=[], code={"one": with_httpx, "other": with_requests}, trials=1)
    assert "other: a program's own code" in repr(result)


def test_a_ten_minute_limit_is_tested_in_a_second():
    scenario = {
        "workload": {"calls": 30},
        "server": {"limit": {"r": {"kind": "fixed-window", "limit": 10, "window": "10m"}}},
    }
    result = rs.run(
        scenario,
        policies=[],
        code={"mine": with_httpx},
        trials=1,
        require=["lost == 0", "completion_s <= 20m"],
    )
    assert result.passed, result.failures
    assert result.means("completion_s").iloc[0].item() == 1200


def test_code_meets_the_same_calls_and_luck_as_a_policy(tmp_path):
    scenario = {
        "workload": {
            "kind": "poisson",
            "rate": "30/s",
            "duration": "5s",
            "clients": 3,
            "cost": {"t": {"uniform": [1, 9]}},
        },
        "server": {
            "latency": {"exponential": "20ms"},
            "error_rate": 0.2,
            "limit": {"t": {"unit": "t", "burst": 50, "rate": "90/s"}},
        },
        "policy": {"twice": {"attempts": 2, "backoff": {"kind": "constant", "base": "1s"}}},
        "background": {"other": {"calls": 5, "spread": "5s", "policy": "openai"}},
        "period": {"late": {"from": "2s", "to": "5s"}},
        "trials": 3,
    }

    def twice(client):
        def call():
            if not client.send().ok:
                time.sleep(1)
                client.send().raise_for_status()

        return call

    result = rs.run(scenario, code={"mine": twice}, vary={"server.error_rate": [0.1, 0.3]})
    trials = result.trials().set_index("policy")
    assert trials.loc["mine"].to_numpy() == pytest.approx(trials.loc["twice"].to_numpy(), nan_ok=True)
    assert "mine" in result.chart("attempts").svg
    result.save(tmp_path)
    assert repr(rs.load(tmp_path)) == repr(result)
    own, theirs = rs.trace(scenario, code={"mine": twice}, trial=2), rs.trace(scenario, trial=2)
    assert sorted(own["time_s"]) == pytest.approx(sorted(theirs["time_s"]))


def test_a_batchs_workers_wait_for_the_code():
    scenario = {
        "workload": {"kind": "batch", "calls": 6, "workers": 2, "think": "10s"},
        "server": {"service": "1s"},
    }
    assert seconds(lambda client: client.send, scenario) == 23


def test_streams_and_usage_follow_the_calls_cost():
    def streaming(client):
        sdk = openai.OpenAI(base_url=client.url, api_key="dummy")

        def call():
            options = {"stream": True, "stream_options": {"include_usage": True}}
            chunks = list(sdk.chat.completions.create(model="m", messages=[], **options))
            assert chunks[-1].usage.completion_tokens == client.call.cost["out"] == 7

        return call

    server = {"api": {"like": "openai", "cost": {"out": "output"}}, "service_per": {"out": "1s"}}
    assert seconds(streaming, {"workload": {"cost": {"out": 7}}, "server": server}) == 7


def test_code_rotates_keys_and_falls_back():
    scenario = {
        "workload": {"calls": 10, "keys": 2},
        "server": {"limit": {"r": {"burst": 3, "rate": "1/h", "scope": "key"}}},
        "service": {"second": {}},
    }

    def factory(client):
        def call():
            if not any(requests.get(client.url, headers={"x-api-key": key}).ok for key in client.keys):
                requests.get(client.url_of("second")).raise_for_status()

        return call

    metrics = ("lost", "server.succeeded", "server.rejected", "services.second.succeeded")
    assert figures(factory, scenario, metrics) == [0, 6, 7 + 4, 4]


@pytest.mark.parametrize(
    ("guard", "expected"), [(lambda: LOCK, 6), (lambda: SEMAPHORE, 3), (lambda: threading.RLock(), 6)]
)
def test_locks_and_semaphores_limit_blocking_code(guard, expected):
    def factory(client):
        held = guard()

        def call():
            with held:
                client.send()

        return call

    assert seconds(factory) == expected


def test_thread_pools_and_threads_run_in_simulated_time():
    def pooled(client):
        pool = ThreadPoolExecutor(2)
        return lambda: pool.submit(client.send).result()

    def offloaded(client):
        async def call():
            await asyncio.to_thread(lambda: (time.sleep(4), client.send()))

        return call

    def threaded(client):
        def call():
            thread = threading.Thread(target=client.send)
            thread.start()
            thread.join()

        return call

    assert [seconds(pooled), seconds(offloaded, SLOW | {"workload": {"calls": 2}}), seconds(threaded)] == [
        3,
        5,
        1,
    ]


def test_clocks_and_chance_follow_the_trial_however_they_were_imported():
    seen = []

    def factory(client, clock=time.perf_counter):
        def call():
            before = [monotonic(), clock(), time.time(), datetime.datetime.now(datetime.UTC).timestamp()]
            sleep(3600)
            after = [monotonic(), clock(), time.time(), datetime.datetime.now(datetime.UTC).timestamp()]
            seen.append(
                (
                    [round(b - a, 3) for a, b in zip(before, after, strict=True)],
                    after,
                    random.random(),
                    random.Random().random(),
                    os.urandom(4),
                )
            )
            client.send()

        return call

    for seed in (1, 1, 2):
        figures(factory, {"horizon": "2h"}, seed=seed)
    assert seen[0][0] == [3600] * 4
    assert seen[0] == seen[1]
    assert all(own != other for own, other in zip(seen[0][2:], seen[2][2:], strict=True))


def test_processes_change_no_figure():
    runs = [
        rs.run(HERD, policies=[], code={"mine": with_openai(openai.AsyncOpenAI)}, trials=3, threads=n)
        for n in (1, 2)
    ]
    assert runs[0].to_dict() == runs[1].to_dict()


def test_it_runs_inside_a_running_event_loop():
    async def notebook():
        found = seconds(lambda client: client.send)
        await asyncio.sleep(0.01)
        return found

    assert asyncio.run(notebook()) == 1


def failing(call):
    return lambda client: lambda: call(client)


async def blocks(_):
    time.sleep(1)  # noqa: ASYNC251


async def never_wakes(_):
    await asyncio.Event().wait()


async def spins(_):
    while True:
        await asyncio.sleep(0)


def swallows(_):
    try:
        requests.get("http://127.0.0.1:1/", timeout=1)
    except BaseException:  # noqa: BLE001
        return


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: httpx.get("http://localhost:1/"), "tried to reach localhost:1"),
        (lambda _: socket.socket().connect(("127.0.0.1", 1)), "tried to reach 127.0.0.1:1"),
        (swallows, "tried to reach 127.0.0.1:1"),
        (lambda _: threading.Event().wait(), "deadlock: 6 calls wait"),
        (never_wakes, "(?s)deadlock.*never_wakes"),
        (spins, "without letting simulated time pass"),
        (lambda _: all(iter(lambda: True, None)), "without letting simulated time pass"),
        (blocks, r"time.sleep\(\) blocks"),
        (lambda _: {}["typo"], "(?s)every call raised before it sent anything.*Traceback.*KeyError: 'typo'"),
        (lambda client: client.url_of("third"), "no service `third`"),
    ],
)
@pytest.mark.parametrize("trials", [1, 2])
def test_what_cannot_be_simulated_is_an_error_and_all_is_put_back(call, words, trials):
    def state():
        return [
            time.sleep,
            sleep,
            threading.Lock,
            type(LOCK),
            socket.socket.connect,
            random.getstate(),
            dict(os.environ),
        ]

    before, started = state(), time.time()
    with pytest.raises(rs.CodeError, match=words):
        figures(failing(call), SLOW, trials=trials, patience=1)
    assert state() == before
    assert 0 <= time.time() - started < 600


def test_a_call_that_returns_without_a_success_is_lost_with_a_warning():
    with pytest.warns(
        rs.ScenarioWarning, match="80 of 100 calls returned although no request of theirs succeeded"
    ):
        assert figures(lambda client: client.send) == [80, 80, 0]


def test_a_dropped_request_times_out_or_stays_unfinished():
    scenario = {"horizon": "1m", "server": {"fault": {"f": {"kind": "drop", "from": 0, "to": "1h"}}}}
    metrics = ("timeouts", "unfinished", "completion_s")
    for get in (requests.get, httpx.get):
        assert figures(failing(lambda client, get=get: get(client.url, timeout=7)), scenario, metrics) == [
            1,
            0,
            7,
        ]
    assert figures(lambda client: client.send, scenario, metrics) == [0, 1, 60]


def test_the_same_code_gives_the_same_figures_against_serve(serve):
    """A window of 2 s leaves the real calls plenty of time to arrive together."""
    limit = {"kind": "fixed-window", "limit": 4, "window": "2s", "start": "first"}
    factory = with_openai(openai.OpenAI, max_retries=5)
    scenario = {"workload": {"calls": 12}, "server": {"limit": {"r": limit}}}
    simulated = figures(factory, scenario, ("attempts", "rejected", "completion_s"))
    server = serve('limit.r = { kind = "fixed-window", limit = 4, window = "2s", start = "first" }')
    together(12, factory(server))
    real = server.stop()
    assert (
        simulated
        == [real["attempts"], real["rejected"], pytest.approx(real["completion_s"], abs=1.5)]
        == [24, 12, 4]
    )


def warnings_of(factory, scenario=HERD, trials=1):
    result = rs.run(scenario, policies=[], code={"mine": factory}, trials=trials, threads=1)
    return "\n".join(result.warnings), result.means("attempts", "lost").iloc[0].tolist()


BROKEN = {"workload": {"calls": 10}, "server": {"error_rate": "100%", "service": "1s"}}
PER_THREAD = threading.local()


@pytest.mark.parametrize("is_made_before", [True, False])
def test_each_call_has_thread_local_data_of_its_own(is_made_before):
    def factory(client):
        mine = PER_THREAD if is_made_before else threading.local()

        def call():
            mine.tries, me = 0, threading.get_ident()
            while mine.tries < 3:
                mine.tries += 1
                client.send()
            idents.add(me)
            raise ConnectionError

        return call

    idents = set()
    assert warnings_of(factory, BROKEN)[1] == [30, 10]
    assert len(idents) == 10


def test_a_pool_runs_its_initializer():
    def factory(client):
        mine = threading.local()
        pool = ThreadPoolExecutor(2, initializer=lambda: setattr(mine, "client", client))
        return lambda: pool.submit(lambda: mine.client.send()).result()

    assert seconds(factory) == 3


def test_a_call_that_returns_without_sending_is_lost():
    def factory(client):
        return lambda: client.send().raise_for_status() if client.call.number < 5 else None

    text, counts = warnings_of(factory, BROKEN)
    assert counts == [5, 10]
    assert "5 of 10 calls returned without sending" in text


def test_a_whole_script_in_one_call_is_lost_if_it_loses_items():
    def factory(client):
        sdk = openai.AsyncOpenAI(base_url=client.url, api_key="dummy")

        async def script():
            calls = [sdk.chat.completions.create(model="m", messages=[]) for _ in range(items)]
            await asyncio.gather(*calls, return_exceptions=True)

        return script

    for items, lost in [(20, 0), (100, 1)]:
        text, counts = warnings_of(factory, {**HERD, "workload": {"calls": 1}})
        assert (counts[1], "retrystorm exec" in text) == (lost, items == 100)


def test_workers_that_die_are_blamed_for_a_deadlock():
    def factory(client):
        sdk = openai.AsyncOpenAI(base_url=client.url, api_key="dummy")

        async def work(queue):
            await queue.get()
            answer = await sdk.chat.completions.create(model="m", messages=[])
            raise LookupError(answer.choices[0].message.content)

        async def script():
            queue = asyncio.Queue()
            queue.put_nowait(1)
            worker = asyncio.create_task(work(queue))
            await queue.join()
            worker.cancel()

        return script

    with pytest.raises(rs.CodeError, match="(?s)deadlock.*died of an exception.*LookupError: ok"):
        figures(factory, SLOW)


def test_a_bug_in_the_retry_path_is_named_with_its_place():
    text, _ = warnings_of(lambda client: lambda: sleep(client.send().retry_afterr), BROKEN)
    assert "raised AttributeError" in text
    assert "test_real_code.py:" in text


@pytest.mark.parametrize("cancels", [True, False])
def test_a_hedge_that_outlives_its_call_gives_its_place_back(cancels):
    def factory(client):
        places = asyncio.Semaphore(1)

        async def hedge():
            await asyncio.sleep(0.3)
            async with places:
                await client.send()

        async def call():
            second = asyncio.create_task(hedge())
            await asyncio.create_task(client.send())
            if cancels:
                second.cancel()

        return call

    text, counts = warnings_of(factory, {**SLOW, "workload": {"kind": "batch", "calls": 6}})
    assert counts == [12, 0]
    assert ("still open" in text) != cancels


def test_state_that_outlives_a_trial_is_noticed():
    next_slot = [0.0]

    def factory(client):
        def call():
            next_slot[0] = max(next_slot[0], monotonic()) + 0.5
            sleep(next_slot[0] - monotonic())
            client.send()

        return call

    assert "went differently" in warnings_of(factory, SLOW, trials=3)[0]
    assert "went differently" not in warnings_of(lambda client: client.send, SLOW, trials=3)[0]


@pytest.mark.parametrize(
    ("send", "errors"),
    [
        (lambda client: client.send(), [ConnectionResetError, ConnectionRefusedError]),
        (lambda client: httpx.get(client.url), [httpx.ReadError, httpx.ConnectError]),
        (lambda client: requests.get(client.url, timeout=9), [requests.ConnectionError] * 2),
    ],
)
def test_a_replica_that_is_down_raises_the_clients_own_connection_errors(send, errors):
    crash = {"kind": "restart", "from": "500ms", "to": "2s"}
    scenario = {"server": {"service": "1s", "fault": {"crash": crash}}}

    def factory(client):
        def call():
            for error in errors:
                with pytest.raises(error):
                    send(client)
            time.sleep(2)
            send(client)

        return call

    assert figures(factory, scenario, ("status_reset", "status_connect", "succeeded")) == [1, 1, 1]
