"""Stage 2: fit the answering network, with the decoder frozen."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.batches import Questions, Samples, Triplets, Videos, take
from shrike_avqa.models.graph_decoder import GraphDecoder
from shrike_avqa.models.inference import Corpus, answer_logits
from shrike_avqa.models.own import AnyAnswerer
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import held_triplets, hold_if_it_fits
from shrike_avqa.models.training.checkpoint import Metrics
from shrike_avqa.models.training.loop import Task


class AnswerTask(Task):
    """No step runs a frozen network: the decoder sees each video once, when it is first drawn.

    With `together` above 1, runs of that many questions about one video stay in one batch. On a
    CPU they then share all that does not depend on the question, which is most of a step.
    """

    network: AnyAnswerer

    def __init__(
        self,
        network: AnyAnswerer,
        decoder: GraphDecoder | None,
        corpus: Corpus,
        train: Samples,
        val: Samples,
        runtime: Runtime,
        together: int = 1,
    ) -> None:
        self.network, self.size = network.to(runtime.device), len(train.video)
        self._runtime = runtime
        self.static = isinstance(network, Answerer)  # Another may branch on its data.
        self._together = together
        # A captured or compiled step needs batches of one shape.
        is_plain = runtime.device.type == "cpu" and runtime.compile is not True
        self._shares = together > 1 and self.static and is_plain
        videos = int(torch.cat([train.video, val.video]).max()) + 1
        self._triplets = held_triplets(decoder, corpus.segments, videos, runtime)

        used, text = torch.cat([train.text, val.text]).unique(return_inverse=True)
        self._train = train._replace(text=text[: self.size])
        self._val = val._replace(text=text[self.size :])
        self._corpus = replace(
            corpus, videos=hold_if_it_fits(corpus.videos, videos), texts=corpus.texts.subset(used)
        )
        if isinstance(network, Answerer):
            network.inputs.calibrate(self._corpus.videos, train.video.unique())

    def order(self, random: np.random.Generator) -> Tensor:
        rows = super().order(random)
        if self._together == 1:
            return rows
        videos = torch.from_numpy(random.permutation(int(self._train.video.max()) + 1))
        runs = rows[videos[self._train.video[rows]].argsort(stable=True)].split(self._together)
        return torch.cat([*(runs[n] for n in random.permutation(len(runs) - 1)), runs[-1]])

    def batch(
        self, rows: Tensor
    ) -> tuple[Videos, Questions, Triplets | None, Tensor | None, Tensor]:
        if len(rows) == 1 and not self.static:  # BatchNorm cannot learn from a lone sample.
            rows = torch.cat([rows, (rows + 1) % self.size])
        video, text, answer = (column[rows] for column in self._train)
        distinct, places = video.unique(return_inverse=True) if self._shares else (video, None)
        videos = self._corpus.videos(distinct)
        if self._shares:
            videos = Videos(*(part[:, : int(videos.mask.sum(dim=1).max())] for part in videos))
        return (
            videos,
            self._corpus.texts(text),
            self._triplets(video) if self._triplets else None,
            places,
            answer.to(self._runtime.device, non_blocking=True),
        )

    def loss(self, *batch: Any) -> Tensor:
        videos, questions, triplets, places, answers = batch
        watched: Any = self.network.watch(videos)
        watched = watched if places is None else take(watched, places)
        return F.cross_entropy(self.network.answer(watched, questions, triplets).logits, answers)

    def validate(self) -> tuple[float, Metrics]:
        if not len(self._val.video):
            return 0.0, {}
        logits = answer_logits(self.network, self._corpus, self._triplets, self._val, self._runtime)
        accuracy = 100 * (logits.argmax(dim=-1) == self._val.answer).double().mean().item()
        known = max(1, int((self._val.answer >= 0).sum()))
        loss = F.cross_entropy(logits, self._val.answer, ignore_index=-1, reduction="sum") / known
        return accuracy, {"val_loss": loss.item(), "accuracy": accuracy}
