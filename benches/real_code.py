"""Times the real openai client in the herd, beside the same number of requests against a bare mock transport."""

import asyncio
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import httpx2
import openai
import retrystorm

TRIALS = 10
ROUNDS = 3
CALLS = 100
HERD = {"workload": {"calls": CALLS}, "server": {"limit": {"r": {"burst": 20, "rate": "10/s"}}}}
# Against the herd's hints, each call is rejected 3.6 times on average.
REJECTIONS = 360


def simulated(sdk_class: Any) -> None:
    def factory(client: retrystorm.Client) -> Callable[[], object]:
        sdk = sdk_class(base_url=client.url, api_key="dummy", max_retries=8)
        return lambda: sdk.chat.completions.create(model="m", messages=[])

    retrystorm.run(HERD, policies=[], code={"sdk": factory}, trials=TRIALS, threads=1, progress=False)


def mocked(sdk_class: Any) -> None:
    for _ in range(TRIALS):
        # The hint is as short as the SDK takes one to be.
        statuses = iter([429] * REJECTIONS + [200] * CALLS)
        transport = httpx2.MockTransport(
            lambda _, own=statuses: httpx2.Response(next(own), json={}, headers={"retry-after-ms": "0.001"})
        )
        http = (httpx2.Client if sdk_class is openai.OpenAI else httpx2.AsyncClient)(transport=transport)
        sdk = sdk_class(
            base_url="http://127.0.0.1:9", api_key="dummy", max_retries=REJECTIONS, http_client=http
        )
        calls = [sdk.chat.completions.create(model="m", messages=[]) for _ in range(CALLS)]
        if sdk_class is openai.AsyncOpenAI:
            asyncio.run(all_of(calls))


async def all_of(calls: list[Any]) -> None:
    await asyncio.gather(*calls)


def seconds(work: Callable[[Any], None], sdk_class: Any) -> float:
    started = time.process_time()
    work(sdk_class)
    return (time.process_time() - started) / TRIALS


def main() -> None:
    print("| client | seconds a trial | over the mock's |\n|---|--:|--:|")
    for sdk_class in (openai.OpenAI, openai.AsyncOpenAI):
        rounds = [(seconds(simulated, sdk_class), seconds(mocked, sdk_class)) for _ in range(ROUNDS)]
        ratio = median(own / mock for own, mock in rounds)
        print(f"| `{sdk_class.__name__}` | {median(own for own, _ in rounds):.2f} | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
