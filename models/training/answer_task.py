"""Stage 2: fit the answering network, with the decoder frozen."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.batches import Questions, Samples, Triplets, Videos
from shrike_avqa.models.graph_decoder import GraphDecoder
from shrike_avqa.models.inference import Corpus, answer_logits
from shrike_avqa.models.own import AnyAnswerer
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import held_triplets, hold_if_it_fits
from shrike_avqa.models.training.checkpoint import Metrics


class AnswerTask:
    """No step runs a frozen network: the decoder sees each video once, when it is first drawn."""

    def __init__(
        self,
        network: AnyAnswerer,
        decoder: GraphDecoder | None,
        corpus: Corpus,
        train: Samples,
        val: Samples,
        runtime: Runtime,
    ) -> None:
        self.network, self.size = network.to(runtime.device), len(train.video)
        self._runtime = runtime
        self.static = isinstance(network, Answerer)  # Another may branch on its data.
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

    def batch(self, rows: Tensor) -> tuple[Videos, Questions, Triplets | None, Tensor]:
        if len(rows) == 1 and not self.static:  # BatchNorm cannot learn from a lone sample.
            rows = torch.cat([rows, (rows + 1) % self.size])
        video, text, answer = (column[rows] for column in self._train)
        return (
            self._corpus.videos(video),
            self._corpus.texts(text),
            self._triplets(video) if self._triplets else None,
            answer.to(self._runtime.device, non_blocking=True),
        )

    def loss(self, *batch: Any) -> Tensor:
        *inputs, answers = batch
        return F.cross_entropy(self.network(*inputs).logits, answers)

    def validate(self) -> tuple[float, Metrics]:
        if not len(self._val.video):
            return 0.0, {}
        logits = answer_logits(self.network, self._corpus, self._triplets, self._val, self._runtime)
        accuracy = 100 * (logits.argmax(dim=-1) == self._val.answer).double().mean().item()
        known = max(1, int((self._val.answer >= 0).sum()))
        loss = F.cross_entropy(logits, self._val.answer, ignore_index=-1, reduction="sum") / known
        return accuracy, {"val_loss": loss.item(), "accuracy": accuracy}
