"""Unchanged Python and Node programs on the simulated clock. Expected figures are worked out by hand."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest
from executing import execute, write_program
from serving import RETRYSTORM

EXAMPLES = Path(__file__).parents[2] / "examples/exec"
SLOW = 'server.service = "1s"\n'
BUCKET = 'server.limit.requests = { burst = 20, rate = "10/s" }\n'
BROKEN = 'server = { error_rate = "100%", service = "1s" }\n'
OUTAGE = 'server.fault.down = { status = 503, from = 0, to = "10s" }\n'


@pytest.fixture
def run(tmp_path):
    def run(language, text, scenario="", *flags, **options):
        return execute(tmp_path, write_program(tmp_path, language, text), scenario, *flags, **options)

    return run


# Each sends 12 requests, 3 at a time.
THREE_AT_A_TIME = {
    "queue and workers": """
        import asyncio, openai
        client = openai.AsyncOpenAI(base_url=URL)
        async def work(queue):
            while True:
                text = await queue.get()
                answer = await client.chat.completions.create(model="m", messages=[{"content": text}])
                assert answer.choices[0].message.content == "ok"
                queue.task_done()
        async def main():
            queue = asyncio.Queue()
            for i in range(12):
                queue.put_nowait(str(i))
            workers = [asyncio.create_task(work(queue)) for _ in range(3)]
            await queue.join()
        asyncio.run(main())
    """,
    "thread pool": """
        import requests
        from concurrent.futures import ThreadPoolExecutor
        session = requests.Session()
        with ThreadPoolExecutor(3) as pool:
            assert all(pool.map(lambda i: session.get(f"{URL}/{i}").ok, range(12)))
    """,
    "threads that are never joined": """
        import threading, urllib.request
        def work(first):
            for i in range(first, 12, 3):
                urllib.request.urlopen(f"{URL}/{i}").read()
        for first in range(3):
            threading.Thread(target=work, args=[first]).start()
    """,
    "a count of threads": """
        import httpx, threading, time
        client = httpx.Client()
        for i in range(12):
            while threading.active_count() > 3:
                time.sleep(0.001)
            threading.Thread(target=client.get, args=[f"{URL}/{i}"]).start()
    """,
    "a loop in each thread": """
        import aiohttp, asyncio
        from multiprocessing.pool import ThreadPool
        async def get(i):
            async with aiohttp.request("GET", f"{URL}/{i}", raise_for_status=True) as response:
                return await response.json()
        assert len(ThreadPool(3).map(lambda i: asyncio.run(get(i)), range(12), 1)) == 12
    """,
    "threads under a loop": """
        import asyncio, boto3
        client = boto3.client("bedrock-runtime", endpoint_url=URL, region_name="us-east-1")
        async def main():
            for batch in range(4):
                await asyncio.gather(*(asyncio.to_thread(client.converse, modelId=f"{batch}{i}") for i in range(3)))
        asyncio.run(main())
    """,
    "LangChain": """
        from langchain_openai import ChatOpenAI
        answers = ChatOpenAI(model="m", base_url=URL).batch(list("abcdefghijkl"), {"max_concurrency": 3})
        assert [answer.content for answer in answers] == ["ok"] * 12
    """,
}
THREE_AT_A_TIME_IN_NODE = {
    "p-limit and openai": """
        import OpenAI from "openai";
        import pLimit from "p-limit";
        const client = new OpenAI({ baseURL: URL });
        const ask = (content) => client.chat.completions.create({ model: "m", messages: [{ content }] });
        const answers = await pLimit(3).map([..."abcdefghijkl"], ask);
        if (answers[11].choices[0].message.content !== "ok") process.exit(1);
    """,
    "Bottleneck and axios": """
        import axios from "axios";
        import Bottleneck from "bottleneck";
        const limiter = new Bottleneck({ maxConcurrent: 3 });
        await Promise.all([..."abcdefghijkl"].map((id) => limiter.schedule(() => axios.post(URL, { id }))));
    """,
    "an agent's sockets": """
        import https from "node:https";
        const agent = new https.Agent({ keepAlive: true, maxSockets: 3 });
        for (let i = 0; i < 12; i++) https.get(`${URL}/${i}`, { agent }, (response) => response.resume());
    """,
    "real work between requests": """
        import { pbkdf2 } from "node:crypto";
        import { readFile } from "node:fs/promises";
        import { promisify } from "node:util";
        import got from "got";
        await Promise.all([0, 1, 2].map(async (first) => {
          for (let i = first; i < 12; i += 3) {
            await readFile("job.mjs");
            await promisify(pbkdf2)("a", "b", 20000 * (first + 1), 8, "sha256");
            await got(`${URL}/${i}`).json();
          }
        }));
    """,
}


@pytest.mark.parametrize("style", [*THREE_AT_A_TIME, *THREE_AT_A_TIME_IN_NODE])
def test_each_style_of_program_keeps_its_own_concurrency(run, style):
    language = "python" if style in THREE_AT_A_TIME else "node"
    done = run(language, {**THREE_AT_A_TIME, **THREE_AT_A_TIME_IN_NODE}[style], SLOW)
    assert done.means("succeeded", "lost", "completion_s") == pytest.approx([12, 0, 4], abs=0.05)
    assert "warning" not in done.stderr


OBEYS_HINTS = {
    "python": """
        import asyncio, httpx
        async def call(client, i):
            while (response := await client.post(URL, json={"item": i})).is_error:
                await asyncio.sleep(int(response.headers["retry-after"]))
        async def main():
            async with httpx.AsyncClient() as client:
                await asyncio.gather(*(call(client, i) for i in range(100)))
        asyncio.run(main())
    """,
    "node": """
        import { setTimeout as sleep } from "node:timers/promises";
        await Promise.all(Array.from({ length: 100 }, async (_, i) => {
          for (let response; !(response = await fetch(`${URL}/${i}`)).ok; ) {
            await sleep(1000 * response.headers.get("retry-after"));
          }
        }));
    """,
}


@pytest.mark.parametrize("language", OBEYS_HINTS)
def test_the_herd_is_a_row_like_any_other(run, tmp_path, language):
    flags = ["--policy=hint-exact", "--set=policy.hint-exact.attempts=20", "--require=lost == 0", "--out=out"]
    done = run(language, OBEYS_HINTS[language], BUCKET, *flags)
    # Ten calls get through each second, so 80 + 70 + ... + 10 are rejected.
    assert done.means("rejected", "lost", "completion_s") == pytest.approx([360, 0, 8], abs=0.05)
    assert [row["metrics"]["succeeded"]["mean"] for row in done.rows()] == [100, 100]
    assert "program" in (tmp_path / "out/attempts.svg").read_text()
    assert (tmp_path / "out/program.log").read_text() == "== trial 0 ==\n"
    trace = run(language, OBEYS_HINTS[language], BUCKET, "--format=csv", "--trial=3", verb="trace")
    assert trace.stdout.count(",429,") == 360


LOSES_ITEMS = {
    "python": """
        import asyncio, openai
        client = openai.AsyncOpenAI(base_url=URL)
        async def main():
            slots = asyncio.Semaphore(10)
            async def ask(i):
                async with slots:
                    await client.chat.completions.create(model="m", messages=[{"content": f"doc {i}"}])
            outcomes = await asyncio.gather(*map(ask, range(60)), return_exceptions=True)
            print("lost", sum(outcome is not None for outcome in outcomes))
        asyncio.run(main())
    """,
    "node": """
        import OpenAI from "openai";
        import pLimit from "p-limit";
        import pRetry from "p-retry";
        const client = new OpenAI({ baseURL: URL, maxRetries: 1 });
        const limit = pLimit(10);
        const ask = (i) => client.chat.completions.create({ model: "m", messages: [{ content: `doc ${i}` }] });
        const calls = Array.from({ length: 60 }, (_, i) => limit(() => pRetry(() => ask(i), { retries: 1 })));
        const outcomes = await Promise.allSettled(calls);
        console.log("lost", outcomes.filter(({ status }) => status === "rejected").length);
    """,
}
TIGHT = """
service = { uniform = ["100ms", "300ms"] }
limit.requests = { burst = 10, rate = "3/s" }
retry_after = "none"
"""


@pytest.mark.parametrize("language", LOSES_ITEMS)
def test_lost_is_the_programs_own_count_and_agrees_with_the_real_clock(run, serve, tmp_path, language):
    done = run(language, LOSES_ITEMS[language], "[server]" + TIGHT, "--trials=10", "--out=out")
    own_counts = [
        int(count) for count in re.findall(r"lost (\d+)", (tmp_path / "out/program.log").read_text())
    ]
    lines = [line.split(",") for line in (tmp_path / "out/trials.csv").read_text().splitlines()]
    assert [int(line[lines[0].index("lost")]) for line in lines[1:]] == own_counts
    assert len(set(own_counts)) > 1 and min(own_counts) > 0

    server = serve(TIGHT)
    command = write_program(tmp_path, language, LOSES_ITEMS[language])
    env = {**os.environ, "URL": server.url, "OPENAI_API_KEY": "dummy"}
    real = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    metrics = done.rows()[0]["metrics"]
    # One more trial falls outside the range of ten about one time in five, so this allows for their spread.
    for name, value in [("lost", int(real.stdout.split()[1])), ("attempts", server.stop()["attempts"])]:
        assert value == pytest.approx(metrics[name]["mean"], abs=4 * metrics[name]["sd"] + 3)


@pytest.mark.parametrize("language", LOSES_ITEMS)
def test_a_seed_repeats_on_any_number_of_threads(run, language):
    flags = [["--threads=1"], ["--threads=2"], ["--seed=2"]]
    runs = [run(language, LOSES_ITEMS[language], "[server]" + TIGHT, "--trials=2", *own) for own in flags]
    assert runs[0].rows() == runs[1].rows() != runs[2].rows()


CLOCKS = {
    "python": """
        import asyncio, datetime, requests
        from time import monotonic, perf_counter, sleep, time
        read = lambda: [monotonic(), perf_counter(), time(), datetime.datetime.now().timestamp()]
        async def main():
            await asyncio.sleep(1200)
            sleep(1200)
        before = read()
        sleep(1200)
        asyncio.run(main())
        assert [round(b - a) for a, b in zip(before, read())] == [3600] * 4
        requests.get(URL)
    """,
    "node": """
        import assert from "node:assert";
        import { once } from "node:events";
        import timers from "node:timers/promises";
        import { promisify } from "node:util";
        const read = () => [Date.now(), +new Date(), performance.now(), Number(process.hrtime.bigint()) / 1e6];
        const before = read();
        await promisify(setTimeout)(1200_000);
        let ticks = 0;
        for await (const _ of timers.setInterval(600_000)) if (++ticks === 2) break;
        const keepAlive = setInterval(() => {}, 1000);
        await once(AbortSignal.timeout(1200_000), "abort");
        clearInterval(keepAlive);
        setInterval(() => {}, 1000).unref();
        assert.deepEqual(read().map((after, i) => Math.round(after - before[i])), Array(4).fill(3600_000));
        await fetch(URL);
    """,
}


@pytest.mark.parametrize("language", CLOCKS)
def test_every_clock_follows_the_trial(run, language):
    scenario = 'server.fault.down = { status = 503, from = 0, to = "3599s" }'
    assert run(language, CLOCKS[language], scenario).means("succeeded", "lost") == [1, 0]


STREAMS = {
    "httpx": """
        import openai, time
        client, start = openai.OpenAI(base_url=URL, timeout=40, max_retries=0), time.time()
        stream = client.chat.completions.create(model="m", messages=[], stream=True)
        print("at", sorted({round(time.time() - start) for _ in stream}))
    """,
    "requests": """
        import requests, time
        start = time.time()
        response = requests.post(f"{URL}/chat/completions", json={"stream": True}, stream=True, timeout=40)
        print("at", sorted({round(time.time() - start) for _ in response.iter_content(1)}))
    """,
    "node": """
        import OpenAI from "openai";
        const [client, start, times] = [new OpenAI({ baseURL: URL }), Date.now(), new Set()];
        for await (const _ of await client.chat.completions.create({ model: "m", messages: [], stream: true })) {
          times.add(Math.round((Date.now() - start) / 1000));
        }
        console.log(`at [${[...times].join(", ")}]`);
    """,
}


@pytest.mark.parametrize("client", STREAMS)
def test_a_stream_has_a_first_token_and_then_the_rest(run, client):
    scenario = """workload.cost.out = 30
    server = { api = { like = "openai", cost.out = "output" }, service = "20s", service_per.out = "1s" }"""
    done = run("node" if client == "node" else "python", STREAMS[client], scenario)
    assert done.means("succeeded") == [1]
    assert "at [20, 50]" in done.stderr


def test_tokens_are_counted_from_the_request_and_other_rows_do_the_same_job(run):
    program = """
        const body = (i) => JSON.stringify({ messages: [{ content: String(i).repeat(4000) }] });
        for (let i = 0; i < 10; i++) await fetch(`${URL}/v1/chat/completions`, { method: "POST", body: body(i) });
    """
    scenario = """workload.cost.t = 1
    policy.once.attempts = 1
    server = { api = { like = "openai", cost.t = "input" }, limit.t = { unit = "t", burst = 3500, rate = "1/h" } }"""
    done = run("node", program, scenario, "--policy=once")
    assert [row["metrics"]["lost"]["mean"] for row in done.rows()] == [7, 7]


def test_hosts_map_to_services_and_other_traffic_goes_on(run):
    program = """
        import requests, time
        time.sleep(1)
        for host in ("127.0.0.1", "127.0.0.2"):
            print(requests.get(f"https://{host}:8429").status_code)
    """
    scenario = (
        BUCKET.replace("10/s", "1/h")
        + 'service.spare = {}\nbackground.chat = { calls = 20, policy = "openai" }'
    )
    assert "    429\n    200" in run("python", program, scenario, "--host=127.0.0.2=spare").stderr
    assert "2 different hosts" in run("python", program, scenario).stderr
    assert "the choices are server, spare" in run("python", program, scenario, "--host=a=b").stderr


TIMES_OUT = {
    "python": "import requests\ntry: requests.get(URL, timeout=7)\nexcept requests.Timeout: pass",
    "node": "await fetch(URL, { signal: AbortSignal.timeout(7000) }).catch(() => {});",
}


@pytest.mark.parametrize("language", TIMES_OUT)
def test_a_timeout_is_counted(run, language):
    done = run(language, TIMES_OUT[language], 'server.service = "1m"')
    assert done.means("timeouts", "lost", "completion_s") == pytest.approx([1, 1, 7], abs=0.01)


def sequence(request, items=4, attempts=3):
    """One item after another, with a second between attempts."""
    return f"""
        import requests, time
        for i in range({items}):
            for attempt in range({attempts}):
                if {request}.ok:
                    break
                time.sleep(1)
    """


@pytest.mark.parametrize(
    "sent",
    [
        "requests.post(URL, json=i)",
        "requests.post(URL, files={'file': str(i)})",
        "requests.post(URL, json=time.time(), headers={'Idempotency-Key': str(i)})",
    ],
)
def test_attempts_are_joined_into_items(run, sent):
    # The outage outlasts three items, and the first attempt of the fourth.
    done = run("python", sequence(sent), OUTAGE.replace("10s", "9500ms"))
    assert done.means("attempts", "succeeded", "lost") == [11, 1, 3]


def test_identical_items_are_never_passed_without_their_number(run):
    program = sequence("requests.get(URL)")
    unknown = run("python", program, OUTAGE, "--require=lost == 0")
    assert (unknown.status, unknown.stdout) == (2, "")
    assert "--calls" in unknown.stderr
    assert run("python", program, OUTAGE, "--calls=4").means("succeeded", "lost") == [1, 3]
    assert run("python", program, OUTAGE, "--calls=4", "--require=lost == 0").status == 1
    # With no failure there is nothing to mistake for a retry.
    assert run("python", program).means("succeeded", "lost") == [4, 0]


def test_items_that_are_never_sent_are_lost(run):
    done = run("python", sequence("requests.post(URL, json=i)"), "", "--calls=10")
    assert done.means("succeeded", "lost") == [4, 6]
    assert "made only 4 different calls" in done.stderr
    assert (
        "are never sent"
        in run("python", sequence("requests.get(URL)"), "", "--calls=9", format="table").stdout
    )


def test_a_side_request_cannot_stand_in_for_an_item(run):
    program = """
        for (let i = 0; i < 9; i++) await fetch(`${URL}/items`, { method: "POST", body: String(i) });
        for (const step of ["half", "done"]) await fetch(`${URL}/hook`, { method: "PUT", body: step });
    """
    surplus = run("node", program, "", "--calls=10")
    assert surplus.status == 2 and "2 such as PUT 127.0.0.1:8429/hook" in surplus.stderr
    assert run("node", program, "", "--calls=10", "--ignore=/hook").means("attempts", "lost") == [9, 1]


def test_a_hedge_needs_an_idempotency_key(run):
    program = """
        for (const id of ["a", "b"]) {
          const stop = new AbortController();
          const send = () => fetch(`${URL}/${id}`, { signal: stop.signal, headers: HEADERS });
          await Promise.any([send(), new Promise((wake) => setTimeout(wake, 500)).then(send)]);
          stop.abort();
        }
    """
    for flags in ([], ["--calls=2"]):
        assert "Idempotency-Key" in run("node", program.replace("HEADERS", "{}"), SLOW, *flags).stderr
    keyed = run("node", program.replace("HEADERS", "{ 'idempotency-key': id }"), SLOW)
    assert keyed.means("attempts", "succeeded", "lost") == [4, 2, 0]


def test_a_program_that_never_exits_does_not_pass(run):
    done = run("node", "await fetch(URL); setInterval(() => {}, 60_000);", "", "--calls=1")
    assert done.status == 2 and "horizon" in done.stderr


def test_httpxs_own_retries_and_an_upload_that_waits_for_100_continue(run):
    program = """
        import boto3, httpx, numpy
        httpx.Client(transport=httpx.HTTPTransport(retries=3)).get(URL)
        s3 = boto3.client("s3", endpoint_url=URL)
        s3.put_object(Bucket="b", Key="k", Body=b"text")
        print(numpy.random.random())
    """
    scenario = 'server = { success_body = "", fault.down = { kind = "restart", from = 0, to = "1s" } }'
    runs = [run("python", program, scenario, "--calls=2") for _ in range(2)]
    # httpx tries at 0 s, 0 s, 0.5 s and 1.5 s.
    assert runs[0].means("attempts", "lost", "completion_s") == pytest.approx([5, 0, 1.5], abs=0.01)
    assert len({re.search(r"    0\.\d+", done.stderr)[0] for done in runs}) == 1


def test_work_that_an_earlier_trial_saved_is_noticed(run):
    program = """
        import requests
        for i in range(1 if os.path.exists("done") else 5):
            requests.get(f"{URL}/{i}")
        open("done", "w")
    """
    done = run("python", program, "", "--trials=2", "--threads=1")
    assert done.status == 2 and "5 in one trial, but only 1 in another" in done.stderr


@pytest.mark.parametrize(
    ("language", "program", "words"),
    [
        ("python", "import requests\nrequests.get(URL).raise_for_status()", 'job.py", line 4.*HTTPError'),
        ("python", "import requests\nrequests.get(URL)\nraise SystemExit(3)", "exit status: 3"),
        ("node", "await fetch(URL); null.items;", "job.mjs:2.*TypeError"),
    ],
)
def test_a_program_that_fails_shows_its_own_traceback(run, language, program, words):
    done = run(language, program, BROKEN)
    assert (done.status, done.stdout) == (1, "")
    assert re.search(words, done.stderr, re.DOTALL), done.stderr


DEAD_WORKERS = """
    import asyncio, httpx
    async def work(queue):
        await queue.get()
        (await httpx.AsyncClient().get(URL)).json()["missing"]
    async def main():
        queue = asyncio.Queue()
        queue.put_nowait(1)
        worker = asyncio.create_task(work(queue))
        await queue.join()
    asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("language", "program", "words"),
    [
        ("python", DEAD_WORKERS, "deadlock.*died of an exception.*KeyError: 'missing'"),
        ("python", "import queue\nqueue.Queue().get()", r"deadlock.*queue.Queue\(\).get"),
        ("python", "while True: pass", "--stall-timeout.*while True"),
        ("python", "import requests\nwhile not requests.get(URL).ok: pass", "1000 times without waiting"),
        (
            "python",
            "import time, requests\nrequests.get(URL)\nwhile True: time.sleep(9)",
            "horizon.*time.sleep",
        ),
        (
            "python",
            "import time, requests\nrequests.get(URL)\nwhile True: time.sleep(0.01)",
            "in short steps.*--stall-timeout.*time.sleep",
        ),
        ("python", "import multiprocessing\nmultiprocessing.Pool(2)", "more Python processes"),
        ("python", "import signal\nsignal.alarm(5)", "alarm signal"),
        (
            "python",
            "import socket\nsocket.create_connection(('127.0.0.1', 9)).send(b'*1')",
            "other than plain HTTP",
        ),
        ("python", "pass", "without sending a request"),
        ("node", "await fetch(URL); await new Promise(() => {});", "deadlock"),
        ("node", "const spin = () => { for (;;); }; spin();", "--stall-timeout.*job.mjs:2"),
        ("node", "await fetch(URL); setInterval(() => {}, 9000);", "horizon"),
        ("node", "(await import('node:http2')).connect(URL).request();", "other than plain HTTP"),
        ("node", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);", "Atomics.wait"),
        (
            "node",
            "await fetch(URL); (await import('node:child_process')).execFileSync('node', ['-e', `fetch('${URL}')`]);",
            "second process",
        ),
    ],
)
def test_what_cannot_be_simulated_is_an_error_with_its_cause(run, language, program, words):
    flag = "--stall-timeout=3s" if "--stall-timeout" in words else "--stall-timeout=60s"
    done = run(language, program, OUTAGE if "1000 times" in words else "", flag)
    assert (done.status, done.stdout) == (2, ""), done.stderr
    assert re.search(words, done.stderr, re.DOTALL), done.stderr


def test_a_stream_that_is_closed_at_its_first_token_succeeds_and_one_that_times_out_does_not(run):
    scenario = """workload.cost.out = 30
    server = { api = { like = "openai", cost.out = "output" }, service = "1s", service_per.out = "1s" }"""
    program = """
        import openai
        client = openai.OpenAI(base_url=URL + "/v1", max_retries=0, timeout=5)
        for wants_it_all in [False, False, True]:
            messages = [{"role": "user", "content": os.urandom(4).hex()}]
            try:
                with client.chat.completions.create(model="m", messages=messages, stream=True) as stream:
                    list(stream) if wants_it_all else next(stream)
            except Exception as error:
                print(repr(error))
    """
    assert run("python", program, scenario).means("succeeded", "lost") == [2, 1]


def test_a_program_that_is_stuck_at_the_horizon_shows_why_with_calls_too(run):
    program = DEAD_WORKERS.replace("await queue.join()", "while True: await asyncio.sleep(60)")
    done = run("python", program, "horizon = '1h'", "--calls=3")
    assert done.means("lost") == [2]
    assert "KeyError: 'missing'" in done.stderr and "earlier trial" not in done.stderr


def test_a_count_that_may_be_wrong_has_a_warning(run):
    stamped = "import requests, time\nwhile not requests.post(URL, json=time.time()).ok: time.sleep(1)"
    assert "the same Idempotency-Key" in run("python", stamped, OUTAGE).stderr
    plain = "import requests\nrequests.get(URL)"
    assert "cover only the 1 call" in run("python", plain, "", "--require=lost == 0").stderr
    assert "warning" not in run("python", plain, "", "--require=lost == 0", "--calls=1").stderr


def test_only_a_slow_child_process_gets_a_warning(run):
    program = "import requests, subprocess\nsubprocess.run(['sleep', '1'], timeout=9)\nrequests.get(URL)"
    assert "`sleep`" in run("python", program).stderr


def test_python_without_the_package_is_told_so(tmp_path):
    venv.create(tmp_path / "bare")
    done = execute(tmp_path, [tmp_path / "bare/bin/python", "-c", "open('ran', 'w')"])
    assert done.status == 2 and "bare/bin/python needs this version of the retrystorm package" in done.stderr
    assert not (tmp_path / "ran").exists()


def test_a_launcher_and_typescript_are_no_obstacle(tmp_path):
    write_program(tmp_path, "node", "")
    (tmp_path / "job.ts").write_text(
        "const url: string = process.env.URL!; setTimeout(() => fetch(url), 60_000);"
    )
    (tmp_path / "package.json").write_text('{"scripts": {"start": "tsx job.ts"}}')
    assert execute(tmp_path, ["npm", "start"], OUTAGE).means("succeeded") == [1]


# Each goes round the adapter, straight to the port in $PORT.
ESCAPES = {
    "a C library": (
        "python",
        "import _socket\n_socket.socket().connect(('127.0.0.1', int(os.environ['PORT'])))",
    ),
    "a child of Python": (
        "python",
        "import subprocess\nsubprocess.run(['bash', '-c', 'echo >/dev/tcp/127.0.0.1/$PORT'])",
    ),
    "a child under asyncio": (
        "python",
        (
            "import asyncio\nasync def main():\n"
            "    await (await asyncio.create_subprocess_exec('bash', '-c', 'echo >/dev/tcp/127.0.0.1/$PORT')).wait()\n"
            "asyncio.run(main())"
        ),
    ),
    "a child of Node": (
        "node",
        "(await import('node:child_process')).spawn('bash', ['-c', 'echo >/dev/tcp/127.0.0.1/$PORT']);",
    ),
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_nothing_reaches_a_real_listener(run, tmp_path, escape):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = str(listener.getsockname()[1])
        env = {"PORT": port, "URL": f"http://127.0.0.1:{port}"}
        done = run(*ESCAPES[escape], env=env)
        assert done.status == 2 and "tried to use the real network" in done.stderr, done.stderr
        assert run("node", "await fetch(URL);", env=env).means("succeeded") == [1]
        with pytest.raises(BlockingIOError):
            listener.accept()
        # Without retrystorm, the same program does get through.
        command = write_program(tmp_path, *ESCAPES[escape])
        subprocess.run(command, cwd=tmp_path, env={**os.environ, **env}, check=True)
        listener.accept()[0].close()


def test_keys_are_replaced_and_settings_are_not(run):
    secrets = {"OPENAI_API_KEY": "made-up-secret-1", "MY_KEYS": "made-up-secret-2,made-up-secret-3"}
    secrets |= {"NGROK_AUTHTOKEN": "made-up-secret-1", "REPO": "https://made-up-secret@127.0.0.1/a.git"}
    secrets["DATABASE_URL"] = "postgres://me:made-up-secret-4@127.0.0.1/db"
    settings = {"MAX_TOKENS": "12345678", "TOKEN_LIMIT": "4000", "TOKEN_URL": "http://127.0.0.1/token"}
    program = f"for (const name of {[*secrets, *settings]}) console.log(process.env[name]); await fetch(URL);"
    done = run("node", program, env=secrets | settings)
    assert "made-up-secret" not in done.stderr + done.stdout
    assert len(set(re.findall(r"dummy-key-\d+", done.stderr))) == 3
    assert all(f"    {value}\n" in done.stderr for value in settings.values())


def test_ctrl_c_ends_the_program_too(tmp_path):
    command = write_program(tmp_path, "python", "open('pid', 'w').write(str(os.getpid()))\nwhile True: pass")
    env = {**os.environ, "URL": "", "TMPDIR": str(tmp_path)}
    process = subprocess.Popen([RETRYSTORM, "exec", "--trials=1", "--", *command], cwd=tmp_path, env=env)
    pid = tmp_path / "pid"
    while not (pid.exists() and pid.read_text()) and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    command_line = Path(f"/proc/{pid.read_text()}/cmdline")
    deadline = time.monotonic() + 30
    while subprocess.run(["grep", "-qs", "job.py", command_line], check=False).returncode == 0:
        assert time.monotonic() < deadline
    assert not list(tmp_path.glob("retrystorm-*"))


@pytest.mark.parametrize(
    "command", [[sys.executable, "-m", "pytest", "-p", "no:cacheprovider"], ["node", "--test"]]
)
def test_the_example_tests_pass(command):
    env = {**os.environ, "PATH": f"{Path(RETRYSTORM).parent}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=EXAMPLES, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and re.search("1 passed|pass 1", done.stdout), done.stdout
