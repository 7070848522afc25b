"""One service of `real_traces.py`: traced_service.py NAME PORTS_AS_JSON SLOWER SPANS_FILE."""

import asyncio
import json
import random
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from aiohttp import web
from google.protobuf.json_format import MessageToJson
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.aiohttp_client import AioHttpClientInstrumentor
from opentelemetry.instrumentation.aiohttp_server import AioHttpServerInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from servers import HOST

WORKERS = 64
WAIT = 0.05


@dataclass
class Service:
    """Times are in seconds. `attempts` and `timeout` are those of its callers."""

    mean_time: float
    error_rate: float = 0
    calls: tuple[str, ...] = ()
    attempts: int = 1
    timeout: float = 10
    is_optional: bool = False


SERVICES = {
    "front": Service(0.005, calls=("orders", "ads")),
    "orders": Service(0.010, calls=("stock",), attempts=2, timeout=0.6),
    "stock": Service(0.040, error_rate=0.02, attempts=3, timeout=0.2),
    "ads": Service(0.020, error_rate=0.05, is_optional=True),
}
# What a Spring application with these retries would have in its config. Calm traces cannot show a timeout.
RETRIED = {name: service for name, service in SERVICES.items() if service.attempts > 1}
CONFIG = json.dumps(
    {
        "resilience4j": {
            "retry": {
                "instances": {
                    name: {"maxAttempts": own.attempts, "waitDuration": f"{WAIT * 1000:.0f}ms"}
                    for name, own in RETRIED.items()
                }
            },
            "timelimiter": {
                "instances": {
                    name: {"timeoutDuration": f"{own.timeout * 1000:.0f}ms"} for name, own in RETRIED.items()
                }
            },
        }
    }
)


def application(own: Service, ports: dict[str, int], slower: float) -> web.Application:
    app = web.Application()
    session = web.AppKey("session", aiohttp.ClientSession)
    workers = asyncio.Semaphore(WORKERS)
    requests = 0

    async def connections(_: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app[session]:
            yield

    async def call(name: str) -> bool:
        callee = SERVICES[name]
        timeout = aiohttp.ClientTimeout(total=callee.timeout)
        for attempt in range(callee.attempts):
            await asyncio.sleep(WAIT if attempt else 0)
            with suppress(TimeoutError):
                async with app[session].get(f"http://{HOST}:{ports[name]}/work", timeout=timeout) as answer:
                    if answer.status == 200:
                        return True
        return callee.is_optional

    async def work(_: web.Request) -> web.Response:
        nonlocal requests
        requests += 1
        async with workers:
            await asyncio.sleep(random.expovariate(1 / (own.mean_time * slower)))
            succeeded = all(await asyncio.gather(*map(call, own.calls)))
        return web.Response(status=200 if succeeded and random.random() >= own.error_rate else 503)

    async def count(_: web.Request) -> web.Response:
        return web.Response(text=str(requests))

    app.cleanup_ctx.append(connections)
    app.add_routes([web.get("/work", work), web.get("/metrics", count)])
    return app


def main(name: str, ports_as_json: str, slower: str, spans_file: str) -> None:
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": name}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    AioHttpServerInstrumentor().instrument()
    AioHttpClientInstrumentor().instrument()
    random.seed(name)
    ports = json.loads(ports_as_json)
    app = application(SERVICES[name], ports, float(slower))
    web.run_app(app, host=HOST, port=ports[name], shutdown_timeout=1, print=lambda _: print(flush=True))
    Path(spans_file).write_text(MessageToJson(encode_spans(exporter.get_finished_spans()), indent=None))


if __name__ == "__main__":
    main(*sys.argv[1:])
