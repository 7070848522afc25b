"""The official clients of LLM APIs against `retrystorm serve`."""

import re

import anthropic
import boto3
import botocore.config
import openai
import pytest
import urllib3
from google import genai
from serving import HOST, ONE_AN_HOUR, together

MESSAGES = [{"role": "user", "content": "hello"}]


def openai_sdk(server, retries=0):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=server.url, api_key="dummy", max_retries=retries, http_client=direct)


def anthropic_sdk(server, retries=0):
    direct = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=retries, http_client=direct)


def openai_client(server, retries):
    create = openai_sdk(server, retries).chat.completions.create
    return lambda: create(model="any", messages=MESSAGES).choices[0].message.content


def anthropic_client(server, retries):
    client = anthropic_sdk(server, retries)
    return lambda: client.messages.create(model="any", max_tokens=1, messages=MESSAGES).content[0].text


def urllib3_client(server, retries):
    pool = urllib3.HTTPConnectionPool(HOST, server.port, maxsize=16, retries=urllib3.Retry(retries))
    return lambda: "ok" if pool.request("GET", "/").status == 200 else "failed"


CLIENTS = {
    "openai": (openai_client, 'use = "openai"\n'),
    "anthropic": (anthropic_client, 'use = "anthropic"\n'),
    "urllib3": (urllib3_client, ""),
}


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("openai", "milliseconds"),
        ("openai", "date"),
        ("anthropic", "seconds"),
        ("urllib3", "seconds"),
        ("urllib3", "date"),
    ],
)
def test_a_client_that_obeys_the_hint_needs_one_retry(serve, name, form):
    """Without the hint each client retries within 0.5 s, which is too soon, and then has no retry left."""
    client, preset = CLIENTS[name]
    limit = 'limit.requests = { burst = 1, rate = "1/2s" }'
    server = serve(f'{preset}retry_after = "{form}"\n{limit}')
    call = client(server, retries=1)
    assert [call(), call()] == ["ok", "ok"]
    log = server.log()
    assert [row["status"] for row in log] == ["200", "429", "200"]
    assert float(log[2]["time"]) - float(log[0]["time"]) < 8


@pytest.mark.parametrize("name", CLIENTS)
def test_a_herd_of_real_clients_finishes_no_sooner_than_the_limit_allows(serve, name):
    client, preset = CLIENTS[name]
    server = serve(preset + 'limit.requests = { burst = 4, rate = "5/s", count_rejected = false }')
    assert together(12, client(server, retries=30)) == ["ok"] * 12
    report = server.stop()
    assert report["succeeded"] == 12
    assert report["attempts"] == 12 + report["rejected"]
    assert (12 - 4) / 5 <= report["completion_s"] < 20


def test_openai_reads_a_success_and_a_rejection(serve):
    call = openai_client(serve('use = "openai"\n' + ONE_AN_HOUR), retries=0)
    assert call() == "ok"
    with pytest.raises(openai.RateLimitError) as caught:
        call()
    assert (caught.value.code, caught.value.type) == ("rate_limit_exceeded", "requests")
    assert "requests" in caught.value.body["message"]


def test_anthropic_reads_a_success_and_a_rejection(serve):
    call = anthropic_client(serve('use = "anthropic"\n' + ONE_AN_HOUR), retries=0)
    assert call() == "ok"
    with pytest.raises(anthropic.RateLimitError) as caught:
        call()
    assert caught.value.body["type"] == "error"
    assert caught.value.body["error"]["type"] == "rate_limit_error"


def test_anthropics_spend_cap_is_marked_and_names_no_wait(serve):
    call = anthropic_client(serve('use = "anthropic"\nlimit.spend.limit = 1'), retries=0)
    assert call() == "ok"
    with pytest.raises(anthropic.RateLimitError, match="enforced_spend_limit_reached") as caught:
        call()
    assert "retry-after" not in caught.value.response.headers
    assert caught.value.body["permanent"] is True
    error = caught.value.body["error"]
    assert error["type"] == "rate_limit_error"
    assert error["details"]["error_code"] == "enforced_spend_limit_reached"


@pytest.mark.parametrize(
    ("name", "status", "error"),
    [("openai", 503, openai.InternalServerError), ("anthropic", 529, anthropic.OverloadedError)],
)
def test_a_client_retries_a_server_error_and_then_raises_it(serve, name, status, error):
    client, preset = CLIENTS[name]
    server = serve(f"{preset}error_rate = 1.0\nerror_status = {status}")
    with pytest.raises(error):
        client(server, retries=1)()
    assert [row["status"] for row in server.log()] == [str(status)] * 2


# Streams, usage and costs. The prompt has 400 characters, which count as 100 tokens.

TEXT = "word" * 100
PROMPT = [{"role": "user", "content": TEXT}]


def logged(server, *units):
    return [tuple(int(row[unit]) for unit in units) for row in server.log()]


def test_openai_is_charged_the_larger_of_its_input_and_max_tokens(serve):
    server = serve('use = "openai"')
    create = openai_sdk(server).chat.completions.create
    usage = create(model="any", messages=PROMPT, max_tokens=50).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (100, 1, 101)
    create(model="any", messages=PROMPT, max_completion_tokens=29_000)
    with pytest.raises(openai.RateLimitError) as caught:
        create(model="any", messages=PROMPT, max_tokens=29_000)
    assert caught.value.type == "tokens"
    assert logged(server, "tokens") == [(100,), (29_000,), (29_000,)]


def test_openai_streams_a_chat_with_its_usage_on_request(serve):
    completions = openai_sdk(serve('use = "openai"')).chat.completions
    chunks = list(completions.create(model="any", messages=PROMPT, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "ok"
    assert [chunk.usage for chunk in chunks if chunk.usage] == []
    with completions.stream(model="mine", messages=PROMPT, stream_options={"include_usage": True}) as stream:
        whole = stream.get_final_completion()
    assert (whole.model, whole.choices[0].message.content, whole.usage.prompt_tokens) == ("mine", "ok", 100)


def test_a_stream_is_rejected_like_any_request(serve):
    create = openai_sdk(serve('use = "openai"\n' + ONE_AN_HOUR)).chat.completions.create
    list(create(model="any", messages=PROMPT, stream=True))
    with pytest.raises(openai.RateLimitError):
        create(model="any", messages=PROMPT, stream=True)


def test_openais_responses_plain_and_streamed(serve):
    responses = openai_sdk(serve('use = "openai"')).responses
    plain = responses.create(model="any", input=TEXT, instructions=TEXT)
    assert (plain.output_text, plain.usage.input_tokens) == ("ok", 200)
    with responses.stream(model="any", input=PROMPT) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        whole = stream.get_final_response()
    assert (deltas, whole.output_text, whole.usage.input_tokens) == (["ok"], "ok", 100)


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_openais_embeddings(serve, options):
    create = openai_sdk(serve('use = "openai"')).embeddings.create
    answer = create(model="any", input=[TEXT, TEXT, TEXT], dimensions=4, **options)
    assert [item.embedding for item in answer.data] == [[1, 0, 0, 0]] * 3
    assert answer.usage.total_tokens == 300


def test_an_endpoint_that_is_not_imitated_says_so_and_costs_nothing(serve):
    server = serve('use = "openai"')
    with pytest.raises(openai.NotFoundError, match="does not imitate this endpoint.*/chat/completions"):
        openai_sdk(server).images.generate(prompt="a herd")
    assert server.ask().headers["x-ratelimit-remaining-requests"] == "499"


def test_openai_makes_all_its_attempts_with_a_call_that_can_never_fit(serve):
    server = serve('use = "openai"')
    with pytest.raises(openai.RateLimitError):
        openai_sdk(server, retries=2).chat.completions.create(model="a", messages=PROMPT, max_tokens=30_001)
    assert [row["reason"] for row in server.log()] == ["too_large"] * 3


def test_anthropics_usage_is_what_it_was_charged(serve):
    server = serve('use = "anthropic"')
    messages = anthropic_sdk(server).messages
    raw = messages.with_raw_response.create(model="any", max_tokens=30, system=TEXT, messages=PROMPT)
    assert (raw.parse().usage.input_tokens, raw.parse().usage.output_tokens) == (200, 30)
    assert raw.headers["anthropic-ratelimit-tokens-limit"] == "38000"
    assert raw.headers["anthropic-ratelimit-tokens-remaining"] == str(38_000 - 200 - 30)
    with messages.stream(model="any", max_tokens=1_000, messages=PROMPT) as stream:
        assert "".join(stream.text_stream) == "ok"
        usage = stream.get_final_message().usage
    assert (usage.input_tokens, usage.output_tokens) == (100, 100), "the preset's usual answer"
    assert logged(server, "input_tokens", "output_tokens") == [(200, 30), (100, 100)]


def test_anthropic_names_an_overload(serve):
    with pytest.raises(anthropic.OverloadedError) as caught:
        anthropic_client(serve('use = "anthropic"\nerror_rate = 1\nerror_status = 529'), retries=0)()
    assert caught.value.body["error"]["type"] == "overloaded_error"


def test_azure_judges_requests_each_second_and_its_client_waits_for_the_next(serve):
    server = serve('use = "azure-openai"\nlimit.each_second = { limit = 1, window = "2s" }')
    client = openai.AzureOpenAI(
        azure_endpoint=server.url,
        api_key="dummy",
        api_version="2024-10-21",
        max_retries=1,
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )
    for _ in range(2):
        client.chat.completions.create(model="any", messages=PROMPT, max_tokens=50)
    assert logged(server, "status", "tokens") == [(200, 150), (429, 150), (200, 150)]


def test_gemini_reads_a_success_a_stream_and_a_rejection(serve):
    server = serve('use = "gemini"\nlimit.requests.limit = 2')
    options = {"base_url": server.url, "client_args": {"trust_env": False}}
    client = genai.Client(api_key="dummy", http_options=options)
    answer = client.models.generate_content(model="any", contents=TEXT)
    assert (answer.text, answer.usage_metadata.prompt_token_count) == ("ok", 100)
    assert [part.text for part in client.models.generate_content_stream(model="any", contents=TEXT)] == ["ok"]
    with pytest.raises(genai.errors.ClientError) as caught:
        client.models.generate_content(model="any", contents=TEXT)
    assert (caught.value.code, caught.value.status) == (429, "RESOURCE_EXHAUSTED")
    assert re.fullmatch(r"\d+s", caught.value.details["error"]["details"][0]["retryDelay"])
    assert logged(server, "status") == [(200,), (200,), (429,)], "by default it does not retry"


def test_bedrock_reserves_max_tokens_and_boto3_sees_throttling(serve):
    server = serve('use = "bedrock"\nlimit.tokens = { burst = 5_000, rate = "1/h" }')
    client = boto3.client(
        "bedrock-runtime",
        endpoint_url=server.url,
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=botocore.config.Config(retries={"mode": "standard", "total_max_attempts": 2}, proxies={}),
    )

    def converse(max_tokens):
        messages = [{"role": "user", "content": [{"text": TEXT}]}]
        return client.converse(modelId="any", messages=messages, inferenceConfig={"maxTokens": max_tokens})

    # Each keeps 101 tokens of what it reserved, so the second fits only if the first gave the rest back.
    assert [converse(4_700)["usage"]["totalTokens"] for _ in range(2)] == [101, 101]
    with pytest.raises(client.exceptions.ThrottlingException):
        converse(4_700)
    assert logged(server, "status") == [(200,), (200,), (429,), (429,)]
