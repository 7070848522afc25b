"""Each provider's official client against its preset: it knows the rejection, and does what it does for real."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import discord
import github
import gitlab
import pytest
import slack_sdk
import stripe
from serving import ONE_AN_HOUR, PATIENCE
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

ONE_IN_TWO_SECONDS = '{ limit = 1, window = "2s" }'


def statuses(server):
    return [int(row["status"]) for row in server.log()]


@pytest.fixture
def node(tmp_path):
    """Makes two calls with a client of `node_clients.mjs`, and returns what it saw."""
    modules = os.environ.get("RETRYSTORM_NODE_MODULES")
    assert modules, "set RETRYSTORM_NODE_MODULES to a node_modules with the packages that .ci/run installs"
    (tmp_path / "node_modules").symlink_to(Path(modules).resolve())
    script = shutil.copy(Path(__file__).with_name("node_clients.mjs"), tmp_path)

    def call_twice(client, server):
        command = ["node", script, client, server.url]
        return json.loads(subprocess.check_output(command, timeout=PATIENCE))

    return call_twice


@pytest.mark.parametrize("limit", ["primary", "points"])
def test_pygithub_waits_out_either_kind_of_limit(serve, limit):
    server = serve(f'use = "github"\nlimit.{limit} = {ONE_IN_TWO_SECONDS}')
    client = github.Github(base_url=server.url, auth=github.Auth.Token("dummy"))
    for _ in range(2):
        client.requester.requestJsonAndCheck("GET", "/user")
    assert statuses(server) == [200, 403, 200]


@pytest.mark.parametrize("limit", ["primary", "points"])
def test_pygithub_raises_its_own_error_for_either_kind_of_limit(serve, limit):
    server = serve(f'use = "github"\nlimit.{limit}.limit = 1')
    client = github.Github(base_url=server.url, auth=github.Auth.Token("dummy"), retry=None)
    client.requester.requestJsonAndCheck("GET", "/user")
    with pytest.raises(github.RateLimitExceededException):
        client.requester.requestJsonAndCheck("GET", "/user")


@pytest.mark.parametrize(("limit", "kind"), [("primary", "primary"), ("points", "secondary")])
def test_octokit_tells_the_limits_apart_and_waits(serve, node, limit, kind):
    server = serve(f'use = "github"\nlimit.{limit} = {ONE_IN_TWO_SECONDS}')
    assert node("octokit", server) == [kind]
    assert statuses(server) == [200, 403, 200]


def test_shopifys_client_retries_and_sees_how_full_the_bucket_is(serve, node):
    """It takes Retry-After for milliseconds, so its retry comes too soon."""
    server = serve('use = "shopify"\nlimit.requests = { burst = 1, rate = "1/min" }')
    assert node("shopify", server) == [200, "1/1", 429, "1/1"]
    assert statuses(server) == [200, 429, 429]


def test_openai_for_node_streams_and_obeys_the_hint(serve, node):
    server = serve('use = "openai"\nlimit.requests = { burst = 1, rate = "1/2s" }')
    assert node("openai", server) == ["ok", "ok"]
    assert statuses(server)[:2] == [200, 429]


def call_discord_twice(server, monkeypatch):
    monkeypatch.setattr(discord.http.Route, "BASE", server.url)

    async def call_twice():
        client = discord.http.HTTPClient(asyncio.get_running_loop())
        try:
            await client.static_login("dummy")
            await client.get_user(1)
        finally:
            await client.close()

    asyncio.run(call_twice())


def test_discord_py_waits_out_the_global_limit(serve, monkeypatch, caplog):
    server = serve(f'use = "discord"\nlimit.requests = {ONE_IN_TWO_SECONDS}')
    call_discord_twice(server, monkeypatch)
    assert "Global rate limit has been hit" in caplog.text
    assert statuses(server) == [200, 429, 200]


def test_discord_py_gives_up_at_a_ban(serve, monkeypatch):
    server = serve(f'use = "discord"\nlimit.requests = {ONE_IN_TWO_SECONDS}\nban.rejections = 1')
    assert [server.ask({"authorization": "Bot dummy"}).status for _ in range(2)] == [200, 429]
    with pytest.raises(discord.HTTPException, match="banned"):
        call_discord_twice(server, monkeypatch)
    assert statuses(server) == [200, 429, 429]


@pytest.mark.parametrize(("limit", "why"), [("requests", "global-rate"), ("endpoint", "endpoint-rate")])
def test_stripe_raises_its_rate_limit_error_and_does_not_retry(serve, limit, why):
    server = serve(f'use = "stripe"\nlimit.{limit} = {{ burst = 1, rate = "1/h" }}')
    client = stripe.StripeClient("dummy", base_addresses={"api": server.url}, max_network_retries=2)
    client.v1.balance.retrieve()
    with pytest.raises(stripe.RateLimitError) as caught:
        client.v1.balance.retrieve()
    assert caught.value.error.code == "rate_limit"
    assert caught.value.headers["stripe-rate-limited-reason"] == why
    assert statuses(server) == [200, 429]


def test_slack_raises_by_default(serve):
    client = slack_sdk.WebClient("dummy", base_url=serve('use = "slack"\n' + ONE_AN_HOUR).url)
    client.api_test()
    with pytest.raises(slack_sdk.errors.SlackApiError) as caught:
        client.api_test()
    assert caught.value.response["error"] == "ratelimited"


def test_slack_waits_with_its_handler(serve):
    server = serve('use = "slack"\nlimit.requests = { burst = 1, rate = "1/3s" }')
    client = slack_sdk.WebClient("dummy", base_url=server.url, retry_handlers=[RateLimitErrorRetryHandler()])
    assert [client.api_test()["ok"] for _ in range(2)] == [True, True]
    assert statuses(server) == [200, 429, 200]


def test_python_gitlab_waits_for_the_next_window(serve):
    server = serve('use = "gitlab"\nlimit.requests = { limit = 1, window = "2s", start = "first" }')
    client = gitlab.Gitlab(server.url, private_token="dummy")
    for _ in range(2):
        client.http_get("/version")
    assert statuses(server) == [200, 429, 200]
