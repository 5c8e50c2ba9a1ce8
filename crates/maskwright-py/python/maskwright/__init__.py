"""Compiles a JSON Schema into token masks for constrained decoding.

Build a `Vocabulary` and a `Compiler` once for each model, a `Grammar` for each schema and a
`Matcher` for each sequence. `maskwright.transformers` and `maskwright.vllm` do so for you.
"""

from ._errors import BudgetError, CompileError, MatchError, VocabularyError
from ._maskwright import (
    Compiler,
    Grammar,
    Matcher,
    Options,
    Rule,
    Vocabulary,
    __version__,
    fill_masks,
)

__all__ = [
    "BudgetError",
    "CompileError",
    "Compiler",
    "Grammar",
    "MatchError",
    "Matcher",
    "Options",
    "Rule",
    "Vocabulary",
    "VocabularyError",
    "__version__",
    "fill_masks",
]
