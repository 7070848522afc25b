"""How many attempts each library makes when a loopback port refuses connections, or resets them."""

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from unittest import mock

CONNECT = socket.socket.connect


def urllib3(method: str, url: str) -> None:
    import_module("urllib3").PoolManager().request(method, url)


def azure_core(method: str, url: str) -> None:
    policy = import_module("azure.core.pipeline.policies").RetryPolicy()
    client = import_module("azure.core").PipelineClient(url, policies=[policy])
    client.send_request(import_module("azure.core.rest").HttpRequest(method, url))


def pygithub(method: str, url: str) -> None:
    library = import_module("github")
    library.Github(base_url=url, auth=library.Auth.Token("dummy")).requester.requestJsonAndCheck(method, "/")


def botocore(mode: str, url: str) -> None:
    config = import_module("botocore.config").Config(retries={"mode": mode}, defaults_mode="legacy")
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    session = import_module("botocore.session").Session()
    session.create_client("lambda", "us-east-1", endpoint_url=url, config=config, **keys).list_functions()


def google_genai(url: str) -> None:
    options = {"base_url": url, "retry_options": {}}
    client = import_module("google.genai").Client(api_key="dummy", http_options=options)
    client.models.generate_content(model="any", contents="hello")


def litellm(url: str) -> None:
    # Otherwise it fetches a price list when it is imported.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    deployment = {"model": "openai/any", "api_base": url, "api_key": "dummy"}
    router = import_module("litellm").Router([{"model_name": "any", "litellm_params": deployment}])
    router.completion("any", [{"role": "user", "content": "hello"}])


CLIENTS: dict[str, Callable[[str], None]] = {
    **{
        f"{call.__name__} {method}": partial(call, method)
        for call in (urllib3, azure_core, pygithub)
        for method in ("GET", "POST")
    },
    **{f"botocore-{mode}": partial(botocore, mode) for mode in ("standard", "legacy")},
    "google-genai": google_genai,
    "litellm": litellm,
}


def reset_each(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as connection:
                connection.recv(65536)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def attempts(call: Callable[[str], None], answer: str) -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if answer == "reset":
            listener.listen()
            threading.Thread(target=reset_each, args=(listener,), daemon=True).start()
        connect = mock.Mock(side_effect=CONNECT)
        with (
            mock.patch.object(socket.socket, "connect", lambda *details: connect(*details)),
            mock.patch("time.sleep"),
            contextlib.suppress(Exception),
        ):
            call(f"http://127.0.0.1:{listener.getsockname()[1]}")
        return connect.call_count


if __name__ == "__main__":
    for name, client in CLIENTS.items():
        for answer in ("connect", "reset"):
            print(f"{name}, {answer}: {attempts(client, answer)}", flush=True)
