"""A batch job as anyone would write it. It knows nothing of retrystorm."""

import asyncio

import openai
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random_exponential

client = openai.AsyncOpenAI()
slots = asyncio.Semaphore(5)


@retry(
    retry=retry_if_exception_type(openai.RateLimitError),
    wait=wait_random_exponential(multiplier=5, max=120),
    stop=stop_after_delay(900),
)
async def ask(text: str) -> str | None:
    answer = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return answer.choices[0].message.content


async def summarise(text: str) -> str | None:
    async with slots:
        return await ask(f"Summarise {text}")


async def main() -> None:
    summaries = await asyncio.gather(*(summarise(f"document {number}") for number in range(60)))
    print(len(summaries), "summaries")


asyncio.run(main())
