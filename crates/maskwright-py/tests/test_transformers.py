"""Runs `generate` in each of its modes. Random weights stray everywhere, which suits most tests."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from maskwright import BudgetError, Options
from maskwright.transformers import LogitsProcessor, compiler_for


class Model:
    def __init__(self, name):
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.bos_token
        self.compiler = compiler_for(self.model, self.tokenizer)

    def processor(self, schemas, limit):
        options = Options(extra_keys="avoid")
        grammars = [self.compiler.json_schema(schema, options) for schema in schemas]
        return LogitsProcessor(grammars, max_new_tokens=limit)

    def generate(self, prompts, processor, limit, **settings):
        torch.manual_seed(0)
        inputs = self.tokenizer(prompts, padding=True, return_tensors="pt")
        output = self.model.generate(
            **inputs,
            logits_processor=[processor],
            max_new_tokens=limit,
            pad_token_id=self.tokenizer.pad_token_id,
            **settings,
        )
        sequences = output.sequences if "return_dict_in_generate" in settings else output
        answers = sequences[:, inputs.input_ids.shape[1] :]
        assert (answers == self.tokenizer.eos_token_id).any(-1).all()
        texts = self.tokenizer.batch_decode(answers, skip_special_tokens=True)
        return texts, processor.shortened(output)


@pytest.fixture(scope="module")
def tiny(tiny_model):
    return Model(tiny_model)


@pytest.fixture(scope="module")
def smol():
    return Model("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_sample": True, "temperature": 3.0, "top_p": 0.9, "num_return_sequences": 2},
        {"num_beams": 3, "num_return_sequences": 3},
        {"num_beams": 3, "do_sample": True, "return_dict_in_generate": True},
        {"min_new_tokens": 120, "no_repeat_ngram_size": 1},
    ],
    ids=["greedy", "sampling", "beams", "beam sampling", "conflicting settings"],
)
def test_every_row_of_a_batch_closes_validly(tiny, schemas, check, settings):
    prompts = ["the items " * (n + 1) for n in range(len(schemas))]
    texts, _ = tiny.generate(prompts, tiny.processor(schemas, 120), 120, **settings)
    for index, text in enumerate(texts):
        check(text, schemas[index // settings.get("num_return_sequences", 1)])


def test_assisted_decoding_writes_the_same_answer(tiny, tiny_model, schemas):
    assistant = AutoModelForCausalLM.from_pretrained(tiny_model, dtype=torch.float32)
    torch.nn.init.normal_(assistant.model.norm.weight, mean=1.0, std=0.5)
    answers = [
        tiny.generate(['{"name": "a"} {"'], tiny.processor(schemas[:1], 60), 60, **settings)[0]
        for settings in [{}, {"prompt_lookup_num_tokens": 4}, {"assistant_model": assistant}]
    ]
    assert answers[1:] == answers[:2]


def test_a_processor_starts_afresh_for_each_call(tiny, schemas):
    shared = tiny.processor(schemas[:1], 40)
    for prompts in [["a"], ["a"], ["aZ"], ["aZ", "b"], ["a longer one"]]:
        fresh = tiny.processor(schemas[:1], 40)
        assert tiny.generate(prompts, shared, 40) == tiny.generate(prompts, fresh, 40)


def test_what_cannot_work_is_refused_before_the_first_token(tiny, schemas):
    with pytest.raises(TypeError, match="compile a schema with"):
        LogitsProcessor(schemas[0], max_new_tokens=99)
    with pytest.raises(BudgetError):
        tiny.processor(schemas[:1], 3)
    with pytest.raises(ValueError, match="2 grammars do not fit a batch of 3"):
        tiny.generate(["a", "b", "c"], tiny.processor(schemas[:2], 120), 120)


@pytest.mark.parametrize("settings", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 2}])
def test_a_real_model_answers_and_is_told_from_one_cut_short(smol, settings):
    def ask(question):
        messages = [{"role": "user", "content": question}]
        return smol.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )

    def one(name, schema):
        return {"type": "object", "properties": {name: schema}, "required": [name]}

    prompts = [ask("What is the capital of France? Answer in JSON."), ask("Tell a long story.")]
    schemas = [
        one("capital", {"enum": ["Rome", "Paris", "Oslo"]}),
        one("story", {"type": "string", "minLength": 20}),
    ]
    texts, shortened = smol.generate(prompts, smol.processor(schemas, 18), 18, **settings)
    assert json.loads(texts[0]) == {"capital": "Paris"}
    assert len(json.loads(texts[1])["story"]) >= 20
    assert shortened == [False, True]
