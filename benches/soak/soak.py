"""Loads a server with clients that each send new schemas, some leaving early and some misbehaving.

Fails unless every 200 is valid under its schema and every bad request gets its 4xx. Prints the
server's resident memory and the size of its compiler's caches as it goes. Flags that it does not
know go to `maskwright serve`. Needs Linux, and the `httpx` and `jsonschema` packages.
"""

import argparse
import asyncio
import json
import random
import re
import string
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any

import httpx
import jsonschema

CHAT = "/v1/chat/completions"
FORMATS = jsonschema.FormatChecker()
REPORTS = 20
Json = dict[str, Any]


def numbered_pattern(n: int) -> str:
    letters = "".join(random.Random(n).sample(string.ascii_letters, 12))
    return f"^[{letters}]{{1,8}}-({n}|[{letters[:6]}]{{2,30}}-[0-9]{{1,30}})$"


def new_schema(rng: random.Random, patterns: int) -> Json:
    n, pattern = rng.randrange(10**6), numbered_pattern(rng.randrange(patterns))
    values: list[Json] = [
        {"type": "integer", "minimum": n, "maximum": n + 99, "multipleOf": 3},
        {"type": "string", "minLength": 2, "maxLength": 3 + n % 20},
        {"type": "string", "format": "date"},
        {"enum": [f"é{n}", n, None]},
        {"type": "array", "items": {"enum": [1, 2, n + 3]}, "uniqueItems": True, "minItems": 2},
        {"oneOf": [{"type": "integer", "maximum": n}, {"type": "integer", "minimum": 0}]},
    ]
    properties = {"a": {"type": "string", "pattern": pattern}, "b": rng.choice(values)}
    return {"type": "object", "properties": properties, "required": ["a", "b"]}


def new_request(rng: random.Random, schema: Json) -> Json:
    request: Json = {"messages": [{"role": "user", "content": "Go."}], "max_tokens": 64}
    if rng.random() < 0.5:
        return request | {"structured_outputs": {"json": schema}}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    return request | {"tools": [tool], "tool_choice": tool}


def text_of(message: Json) -> str:
    calls = (call["function"]["arguments"] for call in message.get("tool_calls", []))
    return (message.get("content") or "") + "".join(calls)


async def misbehave(http: httpx.AsyncClient, rng: random.Random) -> None:
    good = new_request(rng, {})
    body, status = rng.choice(
        [
            ("{", 400),
            (json.dumps(new_request(rng, {"enum": []})), 400),
            (json.dumps(good | {"guided_json": {}}), 400),
            (json.dumps(good | {"model": "other"}), 404),
            (" " * ((2 << 20) + 1), 413),
        ]
    )
    response = await http.post(CHAT, content=body)
    assert response.status_code == status, response.text


async def one_request(http: httpx.AsyncClient, rng: random.Random, patterns: int) -> str:
    [kind] = rng.choices(["whole", "streamed", "left", "refused"], [4, 4, 1, 1])
    if kind == "refused":
        await misbehave(http, rng)
        return kind
    schema = new_schema(rng, patterns)
    request = new_request(rng, schema) | {"stream": kind != "whole"}
    text = ""
    async with http.stream("POST", CHAT, json=request) as response:
        assert response.status_code == 200, await response.aread()
        leaves_at = rng.randrange(4) if kind == "left" else None
        async for line in response.aiter_lines():
            if leaves_at is not None and len(text) >= leaves_at:
                return kind
            if line.startswith(("{", "data: {")):
                choice = json.loads(line.removeprefix("data: "))["choices"][0]
                text += text_of(choice.get("message") or choice["delta"])
    jsonschema.Draft202012Validator(schema, format_checker=FORMATS).validate(json.loads(text))
    return kind


async def metric(http: httpx.AsyncClient, name: str) -> int:
    text = (await http.get("/metrics")).text
    return int(re.findall(rf"^maskwright_{name} (\d+)$", text, re.MULTILINE)[0])


def memory(pid: int, name: str) -> int:
    """A figure of the process's status, in MiB."""
    return int(re.findall(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10


async def soak(address: str, pid: int, clients: int, seconds: int, patterns: int) -> None:
    counts: Counter[str] = Counter()
    start = time.monotonic()
    tls = httpx.create_ssl_context()

    def connect() -> httpx.AsyncClient:
        # A pool for each client, since a shared one looks at every connection for each request.
        return httpx.AsyncClient(base_url=address, timeout=None, verify=tls)

    async def client(rng: random.Random) -> None:
        async with connect() as http:
            while time.monotonic() - start < seconds:
                kind = await one_request(http, rng, patterns)
                counts[kind] += 1

    async with connect() as http:
        work = asyncio.gather(*(client(random.Random(seed)) for seed in range(clients)))
        while not work.done():
            await asyncio.wait([work], timeout=seconds / REPORTS)
            resident, peak = memory(pid, "VmRSS"), memory(pid, "VmHWM")
            caches = await metric(http, "cache_bytes") >> 20
            sizes = f"resident {resident} MiB, peak {peak}, caches {caches}"
            print(f"{time.monotonic() - start:4.0f} s: {sizes}", dict(counts), flush=True)
        await work
        await asyncio.sleep(1)
        assert await metric(http, "queued_answers") == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/maskwright")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=100)
    parser.add_argument(
        "--patterns", type=int, default=100, help="how many; each new one takes room in the caches"
    )
    flags, others = parser.parse_known_args()
    command = [flags.binary, "serve", "--model", flags.model, "--port", "0", *others]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            found = (re.search(r"(http://\S+)/v1,", line) for line in server.stderr)
            address = next(filter(None, found))[1]
            asyncio.run(soak(address, server.pid, flags.clients, flags.seconds, flags.patterns))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
