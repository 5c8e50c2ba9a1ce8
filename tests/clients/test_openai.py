"""The `openai` package, which parses and validates each answer itself."""

from typing import Literal

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, Field, TypeAdapter
from serving import MODEL

ASK = {"model": MODEL, "temperature": 0}
STOP_TOKEN = "2"


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=120)


class Weather(BaseModel):
    city: Literal["Paris", "Rome"]


class Time(BaseModel):
    zone: Literal["UTC", "CET"]


def user(text):
    return [{"role": "user", "content": text}]


def test_parse(client):
    completion = client.chat.completions.parse(
        **ASK, messages=user("Ada is 36 years old."), response_format=Person, logprobs=True
    )
    assert completion.choices[0].message.parsed == Person(name="Ada", age=36)
    ChatCompletion.model_validate(completion.model_dump(warnings=False))
    assert completion.system_fingerprint.startswith("fp_")


def test_stream(client):
    with client.chat.completions.stream(
        **ASK,
        messages=user("Zoë is 7 years old."),
        response_format=Person,
        stream_options={"include_usage": True},
    ) as stream:
        deltas = [event.delta for event in stream if event.type == "content.delta"]
        completion = stream.get_final_completion()
    assert len(deltas) > 3 and completion.usage.completion_tokens >= len(deltas)
    assert Person.model_validate_json("".join(deltas)) == completion.choices[0].message.parsed


def test_json_cut_by_the_limit_is_valid(client):
    class Story(BaseModel):
        story: str = Field(min_length=10)

    with pytest.raises(openai.LengthFinishReasonError) as raised:
        client.chat.completions.parse(
            **ASK, messages=user("Tell a long story."), response_format=Story, max_tokens=12
        )
    Story.model_validate_json(raised.value.completion.choices[0].message.content)


def test_parallel_strict_tools(client):
    # A model this small makes a second call only if it may not stop.
    ask = ASK | {
        "messages": user("Get the weather in Paris, then in Rome, and the time in UTC."),
        "tools": [openai.pydantic_function_tool(Weather), openai.pydantic_function_tool(Time)],
        "tool_choice": "required",
        "logit_bias": {STOP_TOKEN: -100},
        "max_tokens": 400,
    }
    parsed = client.chat.completions.parse(**ask).choices[0]
    with client.chat.completions.stream(**ask) as stream:
        streamed = stream.get_final_completion().choices[0]
    whole, pieced = (
        [call.function.parsed_arguments for call in choice.message.tool_calls]
        for choice in (parsed, streamed)
    )
    assert len(whole) > 1 and all(isinstance(call, Weather | Time) for call in whole)
    assert whole == pieced and parsed.finish_reason == "tool_calls"


def test_responses_parse_and_stream(client):
    ask = ASK | {"input": "Ada is 36 years old.", "text_format": Person}
    assert client.responses.parse(**ask).output_parsed == Person(name="Ada", age=36)
    with client.responses.stream(**ask) as stream:
        assert stream.get_final_response().output_parsed == Person(name="Ada", age=36)


def test_responses_calls_have_the_published_shapes(client):
    ask = ASK | {"input": "Weather in Rome?", "tool_choice": "required"}
    parsed = client.responses.parse(**ask, tools=[openai.pydantic_function_tool(Weather)])
    assert isinstance(parsed.output[0].parsed_arguments, Weather)

    tool = {"type": "function", "name": "f", "parameters": Weather.model_json_schema()}
    events = list(client.responses.create(**ask, tools=[tool], stream=True))
    for event in events:
        TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict())
    assert Response.model_validate(events[-1].response.to_dict()).status == "completed"


def test_refusals_raise_the_right_errors(client):
    schema = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"enum": []}}}
    with pytest.raises(openai.BadRequestError, match="unsatisfiable"):
        client.chat.completions.create(**ASK, messages=user("Hi"), response_format=schema)
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="gpt-4o", messages=user("Hi"))
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    assert client.models.retrieve(MODEL).id == MODEL
