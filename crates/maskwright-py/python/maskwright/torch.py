"""Applies bitmasks to logits, on whichever device those are."""

from functools import cache
from typing import Any

import torch

__all__ = ["apply_masks", "unpack_masks"]


@cache
def _unpacked_bytes(device: torch.device) -> torch.Tensor:
    """The eight bits of each byte, as eight bools in one `int64`."""
    bits = [[bool(byte >> bit & 1) for bit in range(8)] for byte in range(256)]
    return torch.tensor(bits, device=device).view(torch.int64).flatten()


def unpack_masks(bitmask: Any, logits: torch.Tensor) -> torch.Tensor:
    """Whether each of `logits` is allowed. Those past the end of a row of `bitmask` are not."""
    words = torch.as_tensor(bitmask, device=logits.device)
    if words.dtype not in (torch.int32, torch.uint32):
        raise TypeError("a bitmask must have the dtype int32")
    rows, width = logits.shape[:-1], words.shape[-1]
    if words.shape[:-1].numel() != rows.numel():
        raise ValueError(
            f"the bitmask has {words.shape[:-1].numel()} rows, and the logits {rows.numel()}"
        )
    indices = words.flatten().view(torch.uint8).int()
    bits = _unpacked_bytes(logits.device).index_select(0, indices).view(torch.bool)
    return torch.nn.functional.pad(bits.view(*rows, 32 * width), (0, logits.shape[-1] - 32 * width))


def apply_masks(bitmask: Any, logits: torch.Tensor) -> None:
    """Sets to -inf, in place, each of `logits` that its row of `bitmask` does not allow."""
    logits.masked_fill_(~unpack_masks(bitmask, logits), -torch.inf)
