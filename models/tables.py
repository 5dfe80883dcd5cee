"""Features by row number: held on the device when they fit, and read from disk when not."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from shrike_avqa.models.batches import Questions, Triplets, Videos
from shrike_avqa.models.graph_decoder import GraphDecoder
from shrike_avqa.models.runtime import Runtime

Batch = TypeVar("Batch", Videos, Triplets)
Table = Callable[[Tensor], Batch]  # from row numbers on the CPU to a batch on the device

HOST_BUDGET = 3 * 2**30  # bytes of a table in main memory; beyond it the page cache serves as well
GPU_RESERVE = 7 * 2**30  # bytes of a GPU that are left for weights, triplets and activations


class VideoReader:
    """Pads the arrays that `read(row)` gives, in the order of `Videos`, to `steps` steps."""

    def __init__(
        self, read: Callable[[int], Sequence[NDArray[Any]]], steps: int, device: torch.device
    ) -> None:
        self._read, self._steps, self._device = read, steps, device
        self._shapes = [array.shape[1:] for array in read(0)]

    def __call__(self, rows: Tensor) -> Videos:
        pinned = self._device.type == "cuda"
        columns = [
            torch.empty(len(rows), self._steps, *shape, dtype=torch.float16, pin_memory=pinned)
            for shape in self._shapes
        ]

        def fill(place: int, row: int) -> int:
            for column, array in zip(columns, self._read(row), strict=True):
                target = column.numpy()[place]
                target[: len(array)], target[len(array) :] = array, 0
            return len(array)

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            lengths = torch.tensor(list(pool.map(fill, range(len(rows)), rows.tolist())))
        columns.append(torch.arange(self._steps) < lengths[:, None])
        return Videos(*(column.to(self._device, non_blocking=True) for column in columns))


class Held(Generic[Batch]):
    """Keeps a table's rows on the device once they have been asked for, so work starts at once.

    Rows are made in aligned groups of `group`. A network's last bits depend on its batch, and
    with fixed groups they do not depend on the order of asking, such as after a resume.
    """

    def __init__(self, source: Table[Batch], count: int, group: int = 1) -> None:
        example = source(torch.zeros(1, dtype=torch.long))
        self._source: Table[Batch] = source
        self._kind: type[Batch] = type(example)
        self._columns = [column.new_empty(count, *column.shape[1:]) for column in example]
        self._missing, self._group = torch.ones(count, dtype=torch.bool), group

    def __call__(self, rows: Tensor) -> Batch:
        device = self._columns[0].device
        for wanted in self._to_make(rows[self._missing[rows]]):
            places = wanted.to(device, non_blocking=True)
            for column, values in zip(self._columns, self._source(wanted), strict=True):
                column.index_copy_(0, places, values)
            self._missing[wanted] = False
        places = rows.to(device, non_blocking=True)
        return self._kind(*(column.index_select(0, places) for column in self._columns))

    def _to_make(self, missing: Tensor) -> list[Tensor]:
        if self._group == 1:
            return [missing.unique()] if len(missing) else []
        starts = (missing // self._group).unique() * self._group
        return [torch.arange(s, min(s + self._group, len(self._missing))) for s in starts.tolist()]


def hold_if_it_fits(source: Table[Videos], count: int) -> Table[Videos]:
    """`source`, with its `count` rows kept on its device. A GPU keeps as many as fit."""
    example = source(torch.zeros(1, dtype=torch.long))
    device, row_bytes = example.mask.device, sum(part.nbytes for part in example)
    if device.type != "cuda":
        return Held(source, count) if count * row_bytes <= HOST_BUDGET else source
    room = (torch.cuda.mem_get_info(device)[0] - GPU_RESERVE) // row_bytes
    return partly_held(source, min(room, count)) if room > 0 else source


def partly_held(source: Table[Videos], count: int) -> Table[Videos]:
    """`source`, of which the first `count` rows are kept and the others read each time."""
    held = Held(source, count)

    def gather(rows: Tensor) -> Videos:
        batch, beyond = held(rows.clamp(max=count - 1)), (rows >= count).nonzero()[:, 0]
        if len(beyond):
            places = beyond.to(batch.mask.device, non_blocking=True)
            for column, values in zip(batch, source(rows[beyond]), strict=True):
                column.index_copy_(0, places, values)
        return batch

    return gather


def decode_triplets(
    decoder: GraphDecoder, segments: Table[Videos], runtime: Runtime
) -> Table[Triplets]:
    """The frozen decoder's output for each row of `segments`."""
    decoder.eval().requires_grad_(False)

    def decode(rows: Tensor) -> Triplets:
        with torch.no_grad(), runtime.autocast():
            features, mask = decoder(segments(rows))
        return Triplets(features.bfloat16() if runtime.half else features, mask)

    return decode


def held_triplets(
    decoder: GraphDecoder | None, segments: Table[Videos], count: int, runtime: Runtime
) -> Table[Triplets] | None:
    """As `decode_triplets`, but each of the `count` videos is decoded once, on demand."""
    if decoder is None:
        return None
    decode = decode_triplets(decoder.to(runtime.device), segments, runtime)
    return Held(decode, count, group=64 if runtime.device.type == "cuda" else 4)


class TextTable:
    """Question features. The words of all texts lie end to end, and are padded when asked for."""

    def __init__(
        self, sentences: Tensor, words: Tensor, lengths: Tensor, device: torch.device
    ) -> None:
        self._device = device
        self._sentences, self._words, self._lengths = sentences, words, lengths
        self._starts = lengths.cumsum(0) - lengths
        self._places = torch.arange(int(lengths.max()), device=lengths.device)

    def subset(self, rows: Tensor) -> "TextTable":
        """Only the texts `rows`, renumbered in that order and held on the device."""
        lengths = self._lengths[rows]
        words = (self._starts[rows, None] + self._places)[self._places < lengths[:, None]]
        parts = self._sentences[rows], self._words[words], lengths
        sentences, words, lengths = (part.to(self._device) for part in parts)
        return TextTable(sentences, words, lengths, self._device)

    def __call__(self, rows: Tensor) -> Questions:
        rows = rows.to(self._lengths.device, non_blocking=True)
        mask = self._places < self._lengths[rows, None]
        words = self._words[(self._starts[rows, None] + self._places) * mask]
        parts = self._sentences[rows], words, mask
        return Questions(*(part.to(self._device, non_blocking=True) for part in parts))
