"""Constrains `generate` in Hugging Face transformers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers

from . import Compiler, Grammar, Matcher, Vocabulary, fill_masks
from .torch import unpack_masks

__all__ = ["LogitsProcessor", "compiler_for"]


def compiler_for(model: Any, tokenizer: Any) -> Compiler:
    """A compiler whose stop tokens are those at which `model.generate` stops."""
    logits = model.config.get_text_config(decoder=True).vocab_size
    stop_tokens = model.generation_config.eos_token_id
    return Compiler(Vocabulary.from_tokenizer(tokenizer, stop_tokens, logits=logits))


class _Row(NamedTuple):
    """One row of the batch. Its matcher is never moved, so several beams can go on from it."""

    tokens: tuple[int, ...]
    matcher: Matcher
    accepted: int

    @property
    def is_astray(self) -> bool:
        """Whether it holds a token that was masked, as padding and impossible beams do."""
        return self.accepted < len(self.tokens)

    def leading_to(self, tokens: tuple[int, ...]) -> "_Row":
        """The row for `tokens`, all but the last of which start this one."""
        matcher, shared = self.matcher.copy(), len(tokens) - 1
        if self.accepted < shared:
            return _Row(tokens, matcher, self.accepted)
        matcher.rollback(self.accepted - shared)
        if not matcher.validate(tokens[-1:]):
            return _Row(tokens, matcher, shared)
        matcher.accept(tokens[-1])
        return _Row(tokens, matcher, len(tokens))


class LogitsProcessor(transformers.LogitsProcessor):
    """Makes every sequence obey its grammar and end within `max_new_tokens`.

    `grammar` is one for the whole batch, or a list with one for each prompt. Give `generate` the
    same `max_new_tokens`; with `None`, an answer that reaches the limit is cut off. The processor
    serves one call of `generate` at a time.
    """

    supports_continuous_batching = False

    def __init__(self, grammar: Grammar | Sequence[Grammar], *, max_new_tokens: int | None) -> None:
        grammars = list(grammar) if isinstance(grammar, Sequence) else [grammar]
        if not all(isinstance(grammar, Grammar) for grammar in grammars):
            raise TypeError(
                "expected a Grammar or a list of them; compile a schema with "
                "compiler_for(model, tokenizer).json_schema(schema)"
            )
        if not grammars:
            raise ValueError("the list of grammars is empty")
        self._vocabulary = grammars[0].vocabulary
        self._starts = [_Row((), grammar.matcher(), 0) for grammar in grammars]
        if max_new_tokens is not None:
            for start in self._starts:
                start.matcher.set_budget(max_new_tokens)
        self.reset()

    def reset(self) -> None:
        """Takes the next call as a prompt, even if it looks like a step of the last answer."""
        self._prompts = torch.empty(0, 0, dtype=torch.long)
        self._rows: list[_Row] = []
        self._overruled: set[tuple[int, ...]] = set()

    def shortened(self, output: Any) -> list[bool]:
        """For each sequence that `generate` returned, whether the limit ruled out the likeliest
        valid token somewhere in it. Such an answer is valid, but may say less than the model would.
        """
        lengths = {len(start) for start in self._overruled}
        return [
            any(tuple(sequence[:length]) in self._overruled for length in lengths)
            for sequence in getattr(output, "sequences", output).tolist()
        ]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if scores.shape[-1] < len(self._vocabulary):
            raise ValueError(
                f"the vocabulary has {len(self._vocabulary)} tokens, but the model only "
                f"{scores.shape[-1]} logits; build the compiler with compiler_for(model, tokenizer)"
            )
        input_ids = input_ids.cpu()
        self._rows = self._follow(input_ids) or self._start(input_ids)
        bitmask = torch.empty(
            len(self._rows), self._vocabulary.mask_words, dtype=torch.int32, device="cpu"
        )
        fill_masks([row.matcher for row in self._rows], bitmask)
        allowed = unpack_masks(bitmask, scores)
        for index, row in enumerate(self._rows):
            if row.is_astray:
                allowed[index] = False
                allowed[index, self._vocabulary.stop_tokens] = True
            elif row.matcher.is_narrowed():
                row.matcher.fill_mask(bitmask, index, budgeted=False)
                valid = unpack_masks(bitmask[index], scores[index])
                best, token = scores[index].where(valid, -torch.inf).max(-1)
                if best > -torch.inf and not allowed[index, token]:
                    self._overruled.add(tuple(input_ids[index].tolist()))
        masked = scores.where(allowed, -torch.inf)
        # Where settings such as `min_new_tokens` have banned every valid token, the grammar wins.
        is_stuck = masked.amax(-1, keepdim=True).isneginf()
        return masked.masked_fill_(is_stuck & allowed, 0.0) if is_stuck.any() else masked

    def _start(self, prompts: torch.Tensor) -> list[_Row]:
        copies, spare = divmod(len(prompts), len(self._starts))
        if spare:
            raise ValueError(f"{len(self._starts)} grammars do not fit a batch of {len(prompts)}")
        self.reset()
        self._prompts = prompts.clone()
        return [_Row((), row.matcher.copy(), 0) for row in self._starts for _ in range(copies)]

    def _follow(self, input_ids: torch.Tensor) -> list[_Row] | None:
        """The rows for `input_ids`, or `None` if they are new prompts.

        Beam search reorders rows and assisted decoding goes back, so rows are found by their tokens.
        """
        start = self._prompts.shape[1]
        shared = input_ids.shape[1] - start - 1
        if not self._rows or shared < 0 or not torch.equal(input_ids[:, :start], self._prompts):
            return None
        copies = len(self._rows) // len(self._starts)
        parents = {(at // copies, row.tokens[:shared]): row for at, row in enumerate(self._rows)}
        rows = []
        for at, tokens in enumerate(map(tuple, input_ids[:, start:].tolist())):
            if (parent := parents.get((at // copies, tokens[:shared]))) is None:
                return None
            rows.append(parent.leading_to(tokens))
        went_back = shared < len(self._rows[0].tokens)
        return None if went_back and any(row.is_astray for row in rows) else rows
