"""Each preset beside its real library, where that is Python and speaks HTTP."""

import anthropic
import boto3
import botocore.config
import github
import openai
import pytest
import requests
import retrystorm as rs
import stripe
import tenacity
import urllib3
from azure.core import PipelineClient
from azure.core.pipeline.policies import RetryPolicy
from azure.core.rest import HttpRequest
from google import genai
from google.api_core import exceptions, retry

pytestmark = pytest.mark.filterwarnings("ignore::retrystorm.ScenarioWarning")

MESSAGES = [{"role": "user", "content": "hello"}]
ALWAYS = {"from": 0, "to": "1d"}
CONDITIONS = {
    "rejections": {"limit": {"r": {"burst": 5, "rate": "2/s"}}},
    "rejections with no hint": {"limit": {"r": {"burst": 5, "rate": "2/s"}}, "retry_after": "none"},
    "errors": {"fault": {"f": {"status": 503, **ALWAYS}}},
    "dropped requests": {"fault": {"f": {"kind": "drop", **ALWAYS}}},
    "slow answers": {"service": "90s"},
}


def with_openai(client):
    sdk = openai.OpenAI(base_url=client.url, api_key="dummy")
    return lambda: sdk.chat.completions.create(model="m", messages=MESSAGES)


def with_anthropic(client):
    sdk = anthropic.Anthropic(base_url=client.url, api_key="dummy")
    return lambda: sdk.messages.create(model="m", max_tokens=1, messages=MESSAGES)


def with_botocore(mode):
    def factory(client):
        sdk = boto3.client(
            "bedrock-runtime",
            endpoint_url=client.url,
            region_name="us-east-1",
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            config=botocore.config.Config(retries={"mode": mode}),
        )
        return lambda: sdk.converse(modelId="m")

    return factory


def with_urllib3(client):
    pool = urllib3.PoolManager()
    return lambda: pool.request("GET", client.url)


def with_tenacity(client):
    @tenacity.retry(stop=tenacity.stop_after_attempt(6), wait=tenacity.wait_random_exponential())
    def call():
        requests.get(client.url).raise_for_status()

    return call


def with_stripe(client):
    sdk = stripe.StripeClient("dummy", base_addresses={"api": client.url}, max_network_retries=2)
    return sdk.v1.balance.retrieve


def with_google_api_core(client):
    @retry.Retry()
    def call():
        response = requests.get(client.url)
        if not response.ok:
            raise exceptions.from_http_status(response.status_code, "failed")

    return call


def with_google_genai(client):
    sdk = genai.Client(api_key="dummy", http_options={"base_url": client.url, "retry_options": {}})
    return lambda: sdk.models.generate_content(model="m", contents="hello")


def with_azure_core(client):
    sdk = PipelineClient(client.url, policies=[RetryPolicy()])
    return lambda: sdk.send_request(HttpRequest("GET", client.url)).raise_for_status()


def with_pygithub(client):
    sdk = github.Github(base_url=client.url, auth=github.Auth.Token("dummy"))
    return lambda: sdk.requester.requestJsonAndCheck("GET", "/user")


# Each library, and any changes that set its preset as the code above sets the library.
LIBRARIES = {
    "openai": (with_openai, {}),
    "anthropic": (with_anthropic, {}),
    "botocore-standard": (with_botocore("standard"), {}),
    "botocore-legacy": (with_botocore("legacy"), {}),
    "botocore-adaptive": (with_botocore("adaptive"), {}),
    "urllib3": (with_urllib3, {}),
    "tenacity": (with_tenacity, {"attempts": 6}),
    "stripe": (with_stripe, {}),
    "google-api-core": (with_google_api_core, {}),
    "google-genai": (with_google_genai, {}),
    "azure-core": (with_azure_core, {}),
    "pygithub": (with_pygithub, {}),
}
# As the `bedrock` preset names it. botocore knows throttling by this, not by the status.
THROTTLING = {"429": {"headers": {"x-amzn-errortype": "ThrottlingException"}}}


@pytest.mark.parametrize("preset", LIBRARIES)
def test_a_preset_does_what_its_library_does(preset):
    factory, changes = LIBRARIES[preset]
    scenario = {
        "horizon": "2h",
        "trials": 6,
        "workload": {"calls": 20},
        "server": {"latency": "10ms", "reply": THROTTLING},
        "policy": {"preset": {"use": preset, **changes}},
        "variant": {name: {"server": server} for name, server in CONDITIONS.items()},
    }
    table = rs.run(scenario, code={"library": factory}).table()
    disagreements = []
    for condition in CONDITIONS:
        for metric in ("attempts", "lost", "timeouts", "completion_s"):
            ours, theirs = (table.loc[(row, condition), metric] for row in ("preset", "library"))
            error = ((ours["sd"] ** 2 + theirs["sd"] ** 2) / scenario["trials"]) ** 0.5
            if abs(ours["mean"] - theirs["mean"]) > 4 * error + 0.02 * theirs["mean"]:
                disagreements.append(f"{condition}: {metric} is {ours['mean']:.4g}, not {theirs['mean']:.4g}")
    assert not disagreements, "\n".join(disagreements)
