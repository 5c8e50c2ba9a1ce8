"""Runs vLLM's own front end, engine core and scheduler, with a stand-in for the GPU worker."""

import json
import re
import shutil

import pytest
from transformers import AutoTokenizer

import maskwright.vllm


@pytest.fixture(scope="module", autouse=True)
def plugins(tmp_path_factory):
    """vLLM finds the platform, as it finds maskwright, by an entry point."""
    package = tmp_path_factory.mktemp("site") / "stand_in-0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: stand-in\nVersion: 0\n")
    entry = "[vllm.platform_plugins]\nstand_in = vllm_platform:platform\n"
    (package / "entry_points.txt").write_text(entry)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(package.parent)
        patch.setenv("MASKWRIGHT_VLLM", "1")
        patch.setenv("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
        patch.setenv("VLLM_NO_USAGE_STATS", "1")
        patch.setenv("VLLM_HOST_IP", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def start(tiny_model, tmp_path_factory):
    """Starts an engine for the tiny model, with tokens for thinking added."""
    from vllm import LLM

    folder = tmp_path_factory.mktemp("model")
    shutil.copytree(tiny_model, folder, dirs_exist_ok=True)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text()) | {"vocab_size": len(tokenizer)}
    (folder / "config.json").write_text(json.dumps(config))
    return lambda **settings: LLM(
        str(folder),
        distributed_executor_backend="vllm_executor.RandomExecutor",
        max_model_len=256,
        enable_prefix_caching=False,
        enforce_eager=True,
        **settings,
    )


@pytest.fixture(scope="module")
def engine(start):
    return start(async_scheduling=True)


def params(constraint, **settings):
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams

    constraint = constraint and StructuredOutputsParams(**constraint)
    return SamplingParams(structured_outputs=constraint, **{"max_tokens": 120} | settings)


def generate(engine, requests):
    outputs = engine.generate(["a"] * len(requests), requests, use_tqdm=False)
    return [output.outputs[0] for output in outputs]


def test_a_mixed_batch_closes_validly(engine, schemas, check):
    """More than 128 requests make vLLM fill masks on several threads."""
    requests = [params({"json": schema}) for schema in schemas * 27]
    *answers, free = generate(engine, [*requests, params(None)])
    for answer, schema in zip(answers, schemas * 27, strict=True):
        check(answer.text, schema)
        assert answer.finish_reason == "stop"
    assert free.finish_reason == "length"


def test_each_kind_of_constraint(engine):
    constraints = [{"regex": r"\d{3}-é"}, {"choice": ["a b", '"c"']}, {"json_object": True}]
    compact = {"json": {"const": {"a": [1, 2]}}, "disable_any_whitespace": True}
    others = {"grammar": 'root ::= "xyz"'}
    texts = [a.text for a in generate(engine, list(map(params, [*constraints, compact, others])))]
    assert re.fullmatch(r"\d{3}-é", texts[0]) and texts[1] in ("a b", '"c"')
    assert isinstance(json.loads(texts[2]), dict)
    assert texts[3:] == ['{"a":[1,2]}', "xyz"]


def test_a_shortened_answer_says_so(engine):
    text, number = {"json": {"type": "string"}}, {"json": {"const": 1}}
    short, whole = generate(engine, [params(text, max_tokens=3), params(number)])
    assert isinstance(json.loads(short.text), str) and short.stop_reason == "budget"
    assert (whole.text, whole.stop_reason) == ("1", None)


@pytest.mark.parametrize("max_tokens", [None, 10_000])
def test_an_answer_closes_within_the_context(engine, schemas, check, max_tokens):
    request = params({"json": schemas[0]}, max_tokens=max_tokens)
    [output] = engine.generate({"prompt_token_ids": [70] * 220}, request, use_tqdm=False)
    check(output.outputs[0].text, schemas[0])


def test_a_prompt_that_leaves_too_little_room_fails_alone(engine):
    request = params({"json": {"const": "0123456789" * 3}})
    prompts = [{"prompt_token_ids": [70] * length} for length in (250, 5)]
    outputs = engine.generate(prompts, request, use_tqdm=False)
    assert [output.outputs[0].finish_reason for output in outputs] == ["error", "stop"]


def test_ignore_eos_goes_on_after_the_document(engine):
    [answer] = generate(engine, [params({"json": {"const": 1}}, ignore_eos=True, max_tokens=9)])
    assert (answer.text[0], len(answer.token_ids), answer.finish_reason) == ("1", 9, "length")


def test_keys_are_offered_only_if_the_schema_names_or_allows_them(engine):
    named = {"type": "object", "properties": {"a": {"type": "null"}}}
    for extra, has_others in [({}, False), ({"additionalProperties": {"type": "null"}}, True)]:
        answers = generate(engine, [params({"json": named | extra}, max_tokens=40)] * 12)
        assert any(json.loads(answer.text).keys() - {"a"} for answer in answers) == has_others


def test_a_stop_token_of_the_request_is_never_text(engine):
    stop = engine.get_tokenizer().convert_tokens_to_ids("<think>")
    request = params({"json": {"const": "<think>" * 3}}, stop_token_ids=[stop])
    assert {a.text for a in generate(engine, [request] * 8)} == {json.dumps("<think>" * 3)}


def test_a_prefill_node_may_be_asked_for_one_token(engine):
    transfer = {"kv_transfer_params": {"do_remote_decode": True}}
    request = params({"json": {"const": 12}}, max_tokens=1, extra_args=transfer)
    assert generate(engine, [request])[0].text == "1"


@pytest.mark.parametrize(
    ("constraint", "max_tokens", "message"),
    [
        ({"json": {"pattern": r"(.)\1"}}, 99, "#/pattern"),
        ({"json": {"type": "integer", "minimum": 2, "maximum": 1}}, 99, "unsatisfiable"),
        ({"json": "{"}, 99, "not JSON"),
        ({"choice": []}, 99, "unsatisfiable"),
        ({"json": {"const": "too long"}}, 2, "too small"),
        ({"json": {}, "whitespace_pattern": " "}, 99, "whitespace_pattern"),
    ],
)
def test_refusals_are_client_errors(engine, constraint, max_tokens, message):
    from vllm.exceptions import VLLMValidationError

    with pytest.raises(VLLMValidationError, match=f"maskwright: .*{message}"):
        generate(engine, [params(constraint, max_tokens=max_tokens)])


def test_drafts_and_reasoning_count_against_the_budget(start, schemas, check):
    drafts = {"method": "ngram", "num_speculative_tokens": 3}
    engine = start(speculative_config=drafts, reasoning_parser="deepseek_r1")
    requests = [params({"json": schema}, max_tokens=200) for schema in schemas * 6]
    for answer, schema in zip(generate(engine, requests), schemas * 6, strict=True):
        check(answer.text.split("</think>", 1)[1], schema)
        assert answer.finish_reason == "stop"


def test_a_matcher_at_its_limit_fails_only_its_own_request(engine, monkeypatch):
    from maskwright.vllm import _sequence

    class Exhausted:
        def __init__(self, matcher):
            self.matcher = matcher

        def __getattr__(self, name):
            return getattr(self.matcher, name)

        def fill_mask(self, bitmask, row):
            if self.matcher.forced_text() == b"2":
                raise maskwright.MatchError("past the limit work")
            self.matcher.fill_mask(bitmask, row)

    init = _sequence.Sequence.__init__
    monkeypatch.setattr(
        _sequence.Sequence, "__init__", lambda self, it, *rest: init(self, Exhausted(it), *rest)
    )
    answers = generate(engine, [params({"json": {"const": n}}) for n in (12, 13)])
    assert [answer.finish_reason for answer in answers] == ["error", "stop"]


def test_the_plugin_is_off_by_default_and_refuses_other_versions(monkeypatch):
    monkeypatch.setattr(maskwright.vllm, "version", lambda _: "0.360.1")
    with pytest.raises(RuntimeError, match="supports vLLM 0.36, not 0.360.1"):
        maskwright.vllm.register()
    monkeypatch.delenv("MASKWRIGHT_VLLM")
    maskwright.vllm.register()
