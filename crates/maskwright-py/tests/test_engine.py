"""Checks the extension module: what it takes, what it fills and what it raises."""

import copy
import multiprocessing
import random
import sys
import threading
import types
from decimal import Decimal
from importlib.metadata import version

import numpy as np
import pydantic
import pytest
import tokenizers
import torch

import maskwright
from maskwright import Compiler, Options, Rule, Vocabulary, fill_masks
from maskwright.torch import apply_masks

STOP = 256
BYTES = [bytes([byte]) for byte in range(256)] + [b""]
COMPILER = Compiler(Vocabulary.from_tokens(BYTES, STOP))
WORDS = COMPILER.vocabulary.mask_words


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=5)
    age: int = pydantic.Field(ge=0, le=120)


def ones(row):
    return np.flatnonzero(np.unpackbits(np.asarray(row).view(np.uint8), bitorder="little")).tolist()


def allows(grammar, text):
    return grammar.matcher().validate([*text.encode(), STOP]) == len(text.encode()) + 1


@pytest.mark.parametrize(
    "schema",
    [
        Person,
        pydantic.TypeAdapter(Person),
        Person.model_json_schema(),
        pydantic.TypeAdapter(dict).dump_json(Person.model_json_schema()),
        "\ufeff" + pydantic.TypeAdapter(dict).dump_json(Person.model_json_schema()).decode(),
    ],
    ids=["model", "adapter", "dict", "bytes", "text with a BOM"],
)
def test_random_walks_parse_as_the_model(schema):
    grammar, rng, row = COMPILER.json_schema(schema), random.Random(0), np.empty(WORDS, np.int32)
    for _ in range(20):
        matcher, tokens = grammar.matcher(), []
        matcher.set_budget(60)
        while not matcher.is_finished():
            matcher.fill_mask(row)
            assert ones(row) == matcher.allowed_tokens()
            tokens.append(rng.choice(ones(row)))
            matcher.accept(tokens[-1])
        assert len(tokens) <= 60
        Person.model_validate_json(bytes(tokens[:-1]))


@pytest.mark.parametrize(
    ("annotation", "example"),
    [
        (Decimal, "4.50"),
        (pydantic.condecimal(gt=1, max_digits=5, decimal_places=2), "999.99"),
        (pydantic.condecimal(decimal_places=1), "12345.6"),
        (pydantic.condecimal(max_digits=3), "-0.123"),
        (pydantic.UUID4, '"0b0e9f4c-1d2a-4c3b-8e7f-5a6b7c8d9e0f"'),
        (dict[int, bool], '{"-7": true}'),
    ],
)
def test_what_pydantic_leaves_out_of_a_schema_is_enforced(annotation, example):
    adapter, rng = pydantic.TypeAdapter(annotation), random.Random(0)
    grammar = COMPILER.json_schema(adapter)
    assert allows(grammar, example)
    for _ in range(30):
        matcher, tokens = grammar.matcher(), []
        matcher.set_budget(45)
        while not matcher.is_finished():
            tokens.append(rng.choice(matcher.allowed_tokens()))
            matcher.accept(tokens[-1])
        adapter.validate_json(bytes(tokens[:-1]))


def test_a_model_keeps_its_url_schemes_and_a_schema_of_its_own():
    class Link(pydantic.RootModel[pydantic.HttpUrl]):
        pass

    class Own(Link):
        @classmethod
        def model_json_schema(cls):
            return {"const": "http://a.b"}

    link, own = COMPILER.json_schema(Link), COMPILER.json_schema(Own)
    assert allows(link, '"https://a.b"') and not allows(link, '"ftp://a.b"')
    assert allows(own, '"http://a.b"') and not allows(own, '"https://a.b"')


@pytest.mark.parametrize(
    ("options", "schema", "text", "by_default"),
    [
        ({"whitespace": "compact"}, True, "[1, 2]", True),
        ({"whitespace": "spaced"}, True, "[1,2]", True),
        ({"key_order": "any"}, Person, '{"age":1,"name":""}', False),
        ({"spelling": "any"}, {"type": "integer"}, "1.0", False),
        ({"formats": "annotate"}, {"format": "date"}, '"soon"', False),
        ({"extra_keys": "avoid"}, Person, '{"name":"","age":1,"x":1}', True),
        ({"draft": "4"}, {"const": 1}, "2", False),
    ],
)
def test_each_option_reaches_the_engine(options, schema, text, by_default):
    assert allows(COMPILER.json_schema(schema), text) == by_default
    assert allows(COMPILER.json_schema(schema, Options(**options)), text) != by_default


def test_patterns_choices_and_rules():
    digits, answer = COMPILER.regex(r"\d+"), COMPILER.choice(["yes", "no"])
    assert allows(digits, "12") and not allows(digits, "12a")
    assert allows(answer, "no") and not allows(answer, '"no"')

    mark = STOP + 1
    compiler = Compiler(Vocabulary.from_tokens([*BYTES, b"<call>"], STOP).reserving([mark]))
    call = Rule.sequence([Rule.token(mark), Rule.json_schema({"maximum": 5}), Rule.literal(";")])
    ending = Rule.any_of([Rule.regex("[.?]"), Rule.sequence([Rule.literal("#"), Rule.text()])])
    rule = Rule.sequence([Rule.text_without(["!"]), call.repeat(1, 2), ending.optional()])
    matcher = compiler.compose(rule).matcher()
    for tokens, refused in [
        ([*b"hi", mark, *b"4;", mark, *b"5;#!", STOP], 0),
        ([mark, *b"4;", STOP], 0),
        ([*b"hi!"], 1),
        ([mark, *b"6"], 1),
        ([mark, *b"4;"] * 3, 3),
    ]:
        assert matcher.validate(tokens) == len(tokens) - refused


def test_documents_and_warnings():
    options = Options(documents=types.MappingProxyType({"urn:age": {"maximum": 5}}))
    grammar = COMPILER.json_schema({"$ref": "urn:age", "maximun": 3}, options)
    assert allows(grammar, "5") and not allows(grammar, "6")
    assert grammar.warnings == ["#/maximun: unknown keyword, read as an annotation"]


@pytest.mark.parametrize(
    ("schema", "options", "kind", "pointer"),
    [
        ("{", None, "syntax", None),
        ({"minLength": "x"}, None, "invalid", "#/minLength"),
        ({"$ref": "#/nowhere"}, None, "reference", "#/$ref"),
        ({"pattern": r"(.)\1"}, None, "unsupported", "#/pattern"),
        (False, None, "unsatisfiable", "#"),
        ({"type": "string"}, Options(limits={"schema_bytes": 5}), "limit", "#"),
    ],
)
def test_a_refusal_names_its_kind_and_place(schema, options, kind, pointer):
    with pytest.raises(maskwright.CompileError) as refusal:
        COMPILER.json_schema(schema, options)
    assert (refusal.value.kind, refusal.value.pointer) == (kind, pointer)


def test_bad_arguments_are_explained():
    with pytest.raises(ValueError, match="whitespace must be one of"):
        Options(whitespace="none")
    with pytest.raises(ValueError, match="a limit must be one of"):
        Options(limits={"time": 1})
    with pytest.raises(TypeError, match="Pydantic"):
        COMPILER.json_schema(3)
    with pytest.raises(ValueError, match="surrogates"):
        COMPILER.json_schema('{"const": "\ud800"}')
    with pytest.raises(ValueError, match="not JSON compliant"):
        COMPILER.json_schema({"maximum": float("inf")})
    with pytest.raises(maskwright.VocabularyError, match="no token for the byte"):
        Vocabulary.from_tokens([b"a", b""], 1)
    with pytest.raises(TypeError, match="has no tokenizer.json"):
        Vocabulary.from_tokenizer("gpt2")


def test_a_tokenizer_is_read_in_each_form(tiny_model):
    path = tiny_model / "tokenizer.json"
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.add_special_tokens(["<image>"])
    with pytest.raises(maskwright.VocabularyError, match="no stop token"):
        Vocabulary.from_tokenizer(tokenizer)
    size = len(Vocabulary.from_tokenizer(tokenizer, 2)) - 1
    with pytest.raises(maskwright.VocabularyError, match="only 100 logits"):
        Vocabulary.from_tokenizer(tokenizer, 2, logits=100)
    for vocabulary in [
        Vocabulary.from_tokenizer_json(path.read_bytes(), [2]),
        Vocabulary.from_tokenizer_json(path.read_text(), 2),
        Vocabulary.from_tokenizer(tokenizer, 2, logits=size),
    ]:
        assert (len(vocabulary), vocabulary.stop_tokens) == (size, [2])
        assert b"".join(map(vocabulary.token_bytes, tokenizer.encode("Zoë").ids)) == "Zoë".encode()


@pytest.mark.parametrize("rows", [3, 200])
@pytest.mark.parametrize("library", [np, torch])
def test_rows_are_filled_in_place(library, rows):
    matchers = [COMPILER.json_schema({"const": n % 10}).matcher() for n in range(rows)]
    bitmask = library.full((rows + 2, WORDS + 1), -1, dtype=library.int32)
    fill_masks(matchers, bitmask)
    matchers[1].fill_mask(bitmask, rows + 1)
    assert [ones(row) for row in bitmask[:rows]] == [[ord("0") + n % 10] for n in range(rows)]
    assert (bitmask[rows] == -1).all() and ones(bitmask[rows + 1]) == [ord("1")]


@pytest.mark.parametrize(
    ("bitmask", "error", "message"),
    [
        (np.zeros(WORDS, np.int64), TypeError, "int32"),
        (np.zeros(WORDS, np.float32), TypeError, "int32"),
        (np.zeros(WORDS, np.dtype(np.int32).newbyteorder()), TypeError, "int32"),
        (np.zeros(2 * WORDS, np.int32)[::2], ValueError, "contiguous"),
        (np.frombuffer(bytes(4 * WORDS), np.int32), ValueError, "writable"),
        (np.frombuffer(bytearray(4 * WORDS + 1), np.int32, offset=1), ValueError, "aligned"),
        (np.zeros((1, 1, WORDS), np.int32), ValueError, "shape"),
        (np.zeros((0, WORDS), np.int32), IndexError, "0 rows"),
        (np.zeros(WORDS - 1, np.int32), maskwright.MatchError, "needs 9"),
        (torch.zeros(WORDS, dtype=torch.int32, device="meta"), TypeError, "on the CPU"),
        ([0] * WORDS, TypeError, "NumPy array"),
    ],
)
@pytest.mark.parametrize("budgeted", [True, False])
def test_an_unfit_bitmask_is_refused(bitmask, error, message, budgeted):
    with pytest.raises(error, match=message):
        COMPILER.json_schema(True).matcher().fill_mask(bitmask, budgeted=budgeted)


def test_a_batch_may_be_empty_but_not_larger_than_its_bitmask():
    fill_masks([], np.zeros((0, WORDS), np.int32))
    grammar = COMPILER.json_schema(True)
    with pytest.raises(IndexError, match="has 1 rows, and 2 are needed"):
        fill_masks([grammar.matcher(), grammar.matcher()], np.zeros((1, WORDS), np.int32))


@pytest.mark.parametrize("width", [257, 288, 300])
@pytest.mark.parametrize("library", [np, torch])
def test_masks_apply_to_logits_of_any_padding(library, width):
    bitmask, logits = library.empty(WORDS, dtype=library.int32), torch.ones(1, width)
    matcher = COMPILER.json_schema({"type": "string"}).matcher()
    matcher.accept(ord('"'))
    matcher.fill_mask(bitmask)
    apply_masks(bitmask, logits)
    assert logits[0].isfinite().nonzero().flatten().tolist() == matcher.allowed_tokens()


def test_masks_that_do_not_fit_their_logits_are_refused():
    with pytest.raises(ValueError, match="has 1 rows, and the logits 3"):
        apply_masks(torch.zeros(1, WORDS, dtype=torch.int32), torch.ones(3, 257))
    with pytest.raises(TypeError, match="int32"):
        apply_masks(torch.zeros(WORDS, dtype=torch.int64), torch.ones(257))


@pytest.mark.parametrize("container", [list, iter, np.array, torch.tensor])
def test_tokens_come_in_any_container(container):
    assert COMPILER.json_schema({"const": 12}).matcher().validate(container(list(b"13"))) == 1
    assert Vocabulary.from_tokens(BYTES, container([STOP])).stop_tokens == [STOP]


def test_the_version_is_the_wheels():
    assert maskwright.__version__ == version("maskwright")


def test_drafts_rollback_copies_and_forced_text():
    matcher = COMPILER.json_schema({"enum": ["yes", "no"]}).matcher()
    assert matcher.validate(b'"yo') == 2
    for token in b'"y':
        matcher.accept(token)
    with pytest.raises(maskwright.MatchError, match="not allowed"):
        matcher.accept(ord("o"))
    twin = copy.deepcopy(matcher)
    matcher.rollback(1)
    assert (twin.forced_text(), matcher.forced_text()) == (b'es"', b"")
    assert twin.forced_tokens(lambda text: list(text.encode())) == list(b'es"')
    with pytest.raises(ZeroDivisionError):
        twin.forced_tokens(lambda _: 1 / 0)
    matcher.reset()
    with pytest.raises(maskwright.BudgetError) as refusal:
        matcher.set_budget(4)
    matcher.set_budget(refusal.value.needed)
    matcher.accept(ord('"'))
    assert matcher.is_narrowed() and matcher.allowed_tokens() == [ord("n")]
    row = np.empty(WORDS, np.int32)
    matcher.fill_mask(row, budgeted=False)
    assert matcher.allowed_tokens(budgeted=False) == ones(row) == list(b"ny")
    assert matcher.fits_budget(ord("n")) and not matcher.fits_budget(ord("y"))
    assert matcher.ending() == [*b'no"', STOP]


def test_other_threads_run_during_a_compilation():
    """With no forced switches, the thread can run only if the call lets go of the GIL."""
    schema = '{"enum": [' + ", ".join(f'"{n}"' for n in range(20_000)) + "]}"
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert any(COMPILER.json_schema(schema) and ran.is_set() for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_forked_child_can_build_a_vocabulary():
    child = multiprocessing.get_context("fork").Process(
        target=Vocabulary.from_tokens, args=(BYTES, STOP), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
