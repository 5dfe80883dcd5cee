"""What the networks take in. B counts samples, T steps, M tokens, W words and S segments."""

from typing import Any, NamedTuple, TypeVar

from torch import Tensor


class Videos(NamedTuple):
    """Videos padded to one length. Real steps come first."""

    visual: Tensor  # [B, T, C]
    tokens: Tensor  # [B, T, M, C]
    centres: Tensor  # [B, T, M, 2]
    areas: Tensor  # [B, T, M]
    audio: Tensor  # [B, T, C]
    loudness: Tensor  # [B, T], in decibels
    mask: Tensor  # [B, T], true on real steps


class Questions(NamedTuple):
    """Questions padded to one length."""

    sentence: Tensor  # [B, C]
    words: Tensor  # [B, W, C]
    mask: Tensor  # [B, W], true on real words


class Triplets(NamedTuple):
    """F_rel: the decoder's L triplet features for each segment."""

    features: Tensor  # [B, S, L, D]
    mask: Tensor  # [B, S], true on real segments


class Samples(NamedTuple):
    """Questions about videos, as rows of the tables that hold their features; on the CPU."""

    video: Tensor  # [N]
    text: Tensor  # [N]
    answer: Tensor  # [N], -1 where it is unknown or not among the answers


Rows = TypeVar("Rows", Videos, Questions, Triplets)


def in_fp32(batch: Rows) -> Rows:
    """Features are stored in half precision, which plain layers do not take."""
    return type(batch)(*(part.float() if part.is_floating_point() else part for part in batch))


def take(batch: Any, places: Tensor) -> Any:
    """These rows of a record of tensors."""
    return type(batch)(*(column.index_select(0, places) for column in batch))
