"""Uses the gateway through a vendor's own client: direct_use.py VENDOR BASE_URL API_KEY."""

import sys
from collections.abc import Callable
from typing import TypeVar

import anthropic
import openai
from anthropic.types import MessageParam

E = TypeVar("E", bound=Exception)


def refusal(kind: type[E], call: Callable[[], object]) -> E:
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}")


def user(script: str) -> list[MessageParam]:
    return [{"role": "user", "content": script}]


def use_anthropic(base_url: str, key: str) -> None:
    client = anthropic.Anthropic(base_url=base_url, api_key=key, max_retries=0)
    model = client.models.list().data[0].id
    assert client.messages.count_tokens(model=model, messages=user("Hello")).input_tokens > 0

    def whole(client: anthropic.Anthropic, script: str) -> str:
        message = client.messages.create(model=model, max_tokens=99, messages=user(script))
        return "".join(block.text for block in message.content if block.type == "text")

    def streamed(script: str) -> list[str]:
        with client.messages.stream(model=model, max_tokens=99, messages=user(script)) as stream:
            return list(stream.text_stream)

    assert "Hello there." in whole(client, "say: Hello there.")
    assert "Hello." in whole(anthropic.Anthropic(base_url=base_url, auth_token=key), "say: Hello.")
    assert streamed("stream: 3") == ["1 ", "2 ", "3 "]

    stranger = client.with_options(api_key="ogk_wrong")
    assert "revoked" in refusal(anthropic.AuthenticationError, lambda: whole(stranger, "")).message
    refusal(anthropic.RateLimitError, lambda: whole(client, "fail: 429"))
    assert "broke off" in refusal(anthropic.APIError, lambda: streamed("say: A\ncut")).message


def use_openai(base_url: str, key: str) -> None:
    client = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0)
    model = client.models.list().data[0].id

    def whole(client: openai.OpenAI, script: str) -> str:
        return client.responses.create(model=model, input=script).output_text

    def streamed(script: str) -> list[str]:
        events = client.responses.create(model=model, input=script, stream=True)
        return [event.delta for event in events if event.type == "response.output_text.delta"]

    assert "Hello there." in whole(client, "say: Hello there.")
    assert "Hello." in whole(client.with_options(base_url=f"{base_url}/v1"), "say: Hello.")
    assert streamed("stream: 3") == ["1 ", "2 ", "3 "]

    chat = client.chat.completions
    answer = chat.create(model=model, messages=[{"role": "user", "content": "say: Chatty."}])
    assert "Chatty." in (answer.choices[0].message.content or "")
    chunks = chat.create(
        model=model,
        messages=[{"role": "user", "content": "stream: 3"}],
        stream=True,
        stream_options={"include_usage": True},
    )
    pieces = [choice.delta.content or "" for chunk in chunks for choice in chunk.choices]
    assert "".join(pieces) == "1 2 3 "

    stranger = client.with_options(api_key="ogk_wrong")
    assert refusal(openai.AuthenticationError, lambda: whole(stranger, "")).code == "unauthenticated"
    refusal(openai.RateLimitError, lambda: whole(client, "fail: 429"))
    assert "broke off" in refusal(openai.APIError, lambda: streamed("say: A\ncut")).message


if __name__ == "__main__":
    vendor, base_url, key = sys.argv[1:]
    {"anthropic": use_anthropic, "openai": use_openai}[vendor](base_url, key)
