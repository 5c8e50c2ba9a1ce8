"""Reads a vLLM request's constraint and compiles it, through bounded caches."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from threading import Lock
from typing import Any, NamedTuple

from vllm.v1.structured_output.backend_types import StructuredOutputOptions
from vllm.v1.structured_output.request import get_structured_output_key

from .. import Compiler, Grammar, Options, Vocabulary

_building = Lock()


class Backend(NamedTuple):
    """What the engine core knows of its model."""

    config: Any
    tokenizer: Any


def token_limit(params: Any) -> int | None:
    """The `max_tokens` within which the answer must close."""
    transfer = (params.extra_args or {}).get("kv_transfer_params") or {}
    # A prefill node is asked for one token, and another node writes the answer.
    return None if transfer.get("do_remote_decode") else params.max_tokens


def grammar_for(params: Any, model: Any, config: Any, tokenizer: Any) -> Grammar:
    """The grammar for a request's `SamplingParams`. No token that stops it is ever text."""
    constraint = params.structured_outputs
    if constraint.whitespace_pattern is not None:
        raise ValueError("whitespace_pattern is not supported; use disable_any_whitespace")
    stops = frozenset({*params.all_stop_token_ids, tokenizer.eos_token_id} - {None})
    # Requests come in bursts, and should not each build the same vocabulary.
    with _building:
        grammars = _grammars(tokenizer, stops, model.get_vocab_size())
    return grammars(
        *get_structured_output_key(constraint),
        constraint.disable_any_whitespace or config.disable_any_whitespace,
    )


@lru_cache(maxsize=4)
def _grammars(tokenizer: Any, stops: frozenset[int], logits: int) -> Callable[..., Grammar]:
    """The cache of one vocabulary's grammars, which goes when the vocabulary does."""
    compiler = Compiler(Vocabulary.from_tokenizer(tokenizer, sorted(stops), logits=logits))
    return lru_cache(maxsize=64)(partial(_compile, compiler))


def _compile(compiler: Compiler, kind: Any, text: str, compact: bool) -> Grammar:
    # vLLM's default backend offers no unnamed keys either.
    options = Options(whitespace="compact" if compact else "flexible", extra_keys="avoid")
    match kind:
        case StructuredOutputOptions.JSON_OBJECT:
            return compiler.json_schema({"type": "object"}, options)
        case StructuredOutputOptions.REGEX:
            return compiler.regex(text, options)
        case StructuredOutputOptions.CHOICE:
            return compiler.choice(json.loads(text), options)
        case _:
            return compiler.json_schema(text, options)
