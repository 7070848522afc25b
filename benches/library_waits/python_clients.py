"""One call with each Python library, in the settings that its preset stands for."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any
from urllib.request import urlopen

from failing_server import HINT_CASES, FailingServer

Call = Callable[[], object]


def google_genai(server: FailingServer) -> Call:
    options = {"base_url": server.url, "retry_options": {}}
    client = import_module("google.genai").Client(api_key="dummy", http_options=options)
    return lambda: client.models.generate_content(model="any", contents="hello")


def litellm(server: FailingServer) -> Call:
    # Otherwise it fetches a price list when it is imported.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    library: Any = import_module("litellm")
    library.suppress_debug_info = True
    deployment = {"model": "openai/any", "api_base": server.url, "api_key": "dummy"}
    models = [{"model_name": "any", "litellm_params": deployment}]
    # After hundreds of failures it would set its one deployment aside, and send nothing.
    router = library.Router(models, disable_cooldowns=True)
    return lambda: router.completion("any", [{"role": "user", "content": "hello"}])


def azure_core(server: FailingServer) -> Call:
    policy = import_module("azure.core.pipeline.policies").RetryPolicy()
    client = import_module("azure.core").PipelineClient(server.url, policies=[policy])
    request = import_module("azure.core.rest").HttpRequest("GET", server.url)
    return lambda: client.send_request(request)


def pygithub(server: FailingServer) -> Call:
    library = import_module("github")
    # Its spacing of calls reads another clock, and is no part of a retry's wait.
    client = library.Github(
        base_url=server.url, auth=library.Auth.Token("dummy"), seconds_between_requests=None
    )
    return lambda: client.requester.requestJsonAndCheck("GET", "/user")


def celery(server: FailingServer, retry_backoff: bool = False) -> Call:
    def wait_for_countdown(_task: object, _error: object, *details: Any) -> None:
        server.sleep(details[-1].exception.exc.when)

    def fetch() -> None:
        urlopen(server.url)

    app = import_module("celery").Celery(broker="memory://")
    options = {"autoretry_for": (Exception,), "retry_backoff": retry_backoff, "on_retry": wait_for_countdown}
    task = app.task(shared=False, **options)(fetch)
    return lambda: task.apply()


@dataclass
class Client:
    make: Callable[[FailingServer], Call]
    cases: list[str]


PLAIN = ["no_header", "ra_2", "503_no_header"]
CLIENTS = {
    "google-genai": Client(google_genai, PLAIN),
    "litellm": Client(litellm, [case for case in HINT_CASES if "date" not in case]),
    "azure-core": Client(
        azure_core,
        [*PLAIN, "ra_0", "ra_1.5", "ra_3600", "ra_ms_1500", "403_no_header", "403_ra_2"],
    ),
    "pygithub": Client(pygithub, [*PLAIN, "503_ra_2", "403_no_header", "403_ra_2"]),
    "celery": Client(celery, PLAIN),
    "celery-backoff": Client(partial(celery, retry_backoff=True), PLAIN),
}
