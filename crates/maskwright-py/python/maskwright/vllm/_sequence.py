"""A matcher in the shape that vLLM's scheduler drives."""

from typing import Any

from vllm.logger import init_logger
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar
from vllm.v1.structured_output.utils import strip_speculative_padding

from .. import BudgetError, Matcher, MatchError
from ._backend import token_limit

logger = init_logger("vllm.maskwright")


class Sequence(StructuredOutputGrammar):
    """One request's constraint.

    An exception here would stop the whole engine. So a matcher that reaches a limit rejects the
    next token instead, and the scheduler ends that request alone with an error.
    """

    def __init__(self, matcher: Matcher, request: Any, config: Any) -> None:
        self._matcher = matcher
        self._request = request
        self._accepted = 0
        self._has_failed = False
        self._was_narrowed = False
        self._limit: int | None = None
        self._budget_start: int | None = None
        if (limit := token_limit(request.sampling_params)) is not None:
            self._limit = min(limit, config.model_config.max_model_len - request.num_prompt_tokens)
            matcher.set_budget(self._limit)
            self._budget_start = 0
        settings = config.structured_outputs_config
        self._follows_reasoning = bool(settings.reasoning_parser) and (
            not settings.enable_in_reasoning
        )
        self._drafts: int = config.num_spec_tokens_for_verification

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        try:
            if self._follows_reasoning:
                self._budget_what_is_left()
            self._matcher.fill_mask(bitmask, batch_index)
            self._was_narrowed = self._was_narrowed or self._matcher.is_narrowed()
        except MatchError as error:
            self._fail(error)
            bitmask[batch_index] = -1

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        try:
            if not self._has_failed:
                return tokens[: self._matcher.validate(strip_speculative_padding(tokens))]
        except MatchError as error:
            self._fail(error)
        return []

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        valid = self.validate_tokens(tokens)
        for token in valid:
            self._matcher.accept(token)
        self._accepted += len(valid)
        # Under `ignore_eos`, free text follows the stop token.
        if len(valid) < len(tokens) and not self.is_terminated():
            self.rollback(len(valid))
            return False
        if self._was_narrowed and self._request.is_finished():
            self._request.stop_reason = "budget"
        return True

    def rollback(self, num_tokens: int) -> None:
        self._matcher.rollback(num_tokens)
        self._accepted -= num_tokens
        if self._budget_start is not None and self._accepted < self._budget_start:
            self._budget_start = None

    def is_terminated(self) -> bool:
        return self._matcher.is_finished()

    def reset(self) -> None:
        self.rollback(self._accepted)

    def _budget_what_is_left(self) -> None:
        """Where the constraint starts, takes the tokens of the reasoning off the budget."""
        if self._limit is None or (self._accepted and self._budget_start is not None):
            return
        # The reasoning may end in drafts that the request does not count yet.
        left = max(self._limit - self._request.num_output_tokens - self._drafts, 0)
        try:
            self._matcher.set_budget(left)
        except BudgetError as error:
            # The answer will be as short as it can be, and vLLM reports it if that is too long.
            self._matcher.set_budget(error.needed)
        self._budget_start = self._accepted

    def _fail(self, error: MatchError) -> None:
        logger.error("Request %s failed: %s", self._request.request_id, error)
        self._has_failed = True
