"""Makes calls through an exported `policy.py`, and prints what happened. `drive.mjs` and `drive.go` do the same."""

import asyncio
import json
import sys
import time

import policy

job = json.loads(sys.argv[1])
counts = {"attempts": 0, "succeeded": 0}
PROMPT = {"model": "m", "messages": [], "max_tokens": 100, "stream": job["streams"]}


def sender(url):
    if hasattr(policy, "anthropic"):
        request = policy.client.with_options(base_url=url).messages.create
    elif hasattr(policy, "openai"):
        request = policy.client.with_options(base_url=url).chat.completions.create
    else:

        def request(**prompt):
            return policy.client.post(url, json=prompt)

    def send():
        counts["attempts"] += 1
        return request(**PROMPT)

    return send


async def one(senders):
    try:
        answer = await policy.call(*senders)
    except Exception as error:  # noqa: BLE001
        counts["error"] = repr(error)
        return
    if hasattr(answer, "__aiter__"):
        assert [event async for event in answer]
    counts["succeeded"] += 1


async def main():
    senders = [sender(url) for url in job["urls"]]
    started = time.monotonic()
    calls = asyncio.gather(*(one(senders) for _ in range(job["calls"])))
    await asyncio.wait([calls], timeout=job["cancel_after"])
    calls.cancel()
    counts["seconds"] = time.monotonic() - started
    await asyncio.sleep(job["linger"])
    print(json.dumps(counts))


asyncio.run(main())
