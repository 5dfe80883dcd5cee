"""A user's own network, in the place of `Answerer`."""

from torch import Tensor, nn

from shrike_avqa.errors import InputError
from shrike_avqa.models.answerer import Answerer, Answers
from shrike_avqa.models.batches import Questions, Triplets, Videos, in_fp32
from shrike_avqa.models.inputs import controlled
from shrike_avqa.models.settings import ModelSettings


class OwnNetwork(nn.Module):
    """Gives it fp32 inputs under the same controls as SHRIKE's, and checks what it returns."""

    def __init__(self, network: nn.Module, model: ModelSettings, answers: int) -> None:
        super().__init__()
        self.network, self._model, self._answers = network, model, answers

    def forward(self, videos: Videos, questions: Questions, triplets: Triplets | None) -> Answers:
        return self.answer(self.watch(videos), questions, triplets)

    def watch(self, videos: Videos) -> Videos:
        return in_fp32(controlled(videos, self._model))

    def answer(self, videos: Videos, questions: Questions, triplets: Triplets | None) -> Answers:
        logits = self.network(videos, in_fp32(questions), triplets and in_fp32(triplets))
        found = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        if found != (wanted := [len(videos.mask), self._answers]):
            name = type(self.network).__name__
            raise InputError(f"{name} must return logits [B, answers], here {wanted}, not {found}.")
        return Answers(logits.float())


AnyAnswerer = Answerer | OwnNetwork
