"""Goes once around a tool loop on a translated provider: translated_use.py VENDOR BASE_URL API_KEY.

Each client checks every event against its vendor's types, and puts the answer together by itself.
"""

import sys
from typing import Any

import anthropic
import openai

SCRIPT = 'think: Both.\nsay: Looking.\nwith: tool: look {"at": "left"}\ntool: look {"at": "right"}\nsay: Seen.'
SCHEMA: dict[str, Any] = {"type": "object", "properties": {"at": {"type": "string"}}}


def use_anthropic(base_url: str, key: str) -> None:
    client = anthropic.Anthropic(base_url=base_url, api_key=key, _strict_response_validation=True)
    history: list[Any] = [{"role": "user", "content": SCRIPT}]
    tools: list[Any] = [{"name": "look", "input_schema": SCHEMA}]
    with client.messages.stream(model="m", max_tokens=99, messages=history, tools=tools) as stream:
        message = stream.get_final_message()
    assert [block.type for block in message.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert (message.stop_reason, message.usage.input_tokens) == ("tool_use", 60)
    calls = [block for block in message.content if block.type == "tool_use"]
    assert [call.input for call in calls] == [{"at": "left"}, {"at": "right"}]

    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Sky."} for call in calls]
    history += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
    [block] = client.messages.create(model="m", max_tokens=99, messages=history, tools=tools).content
    assert block.type == "text" and block.text == "Seen."


def use_openai(base_url: str, key: str) -> None:
    client = openai.OpenAI(base_url=base_url, api_key=key, _strict_response_validation=True)
    history: list[Any] = [{"role": "user", "content": SCRIPT}]
    tools: list[Any] = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    with client.responses.stream(model="m", input=history, tools=tools) as stream:
        response = stream.get_final_response()
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call", "function_call"]
    calls = [item for item in response.output if item.type == "function_call"]
    assert [call.arguments for call in calls] == ['{"at":"left"}', '{"at":"right"}']

    history += response.output
    history += [{"type": "function_call_output", "call_id": call.call_id, "output": "Sky."} for call in calls]
    assert client.responses.create(model="m", input=history, tools=tools).output_text == "Seen."


if __name__ == "__main__":
    vendor, base_url, key = sys.argv[1:]
    {"anthropic": use_anthropic, "openai": use_openai}[vendor](base_url, key)
