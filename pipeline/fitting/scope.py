"""What a model was trained on, so that it can tell a question or a video that is foreign to it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.annotation.reading.answers import spoken
from shrike_avqa.annotation.reading.query import Query
from shrike_avqa.annotation.reading.wording import named_in, signals_in, understand
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.pipeline.data.cards import Scope
from shrike_avqa.pipeline.data.splits import seeded_order
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet, Located
from shrike_avqa.pipeline.fitting.testimony import form_of

EXEMPLARS = 1000  # training videos whose looks are kept
LEEWAY = 1.5  # times the distance that nearly all videos of the data have to an exemplar
NEARLY_ALL = 0.99


def look_of(features: VideoFeatures) -> Tensor:
    """A video in one unit vector, from its steps' features."""
    return F.normalize(F.normalize(torch.tensor(features.visual).float()).mean(dim=0), dim=0)


def scope_of(
    train: Located, val: Located, instruments: tuple[str, ...], features: FeatureSet
) -> tuple[Scope, Tensor]:
    """With the exemplars. Validation data shows how new a question or a video may be."""
    texts = {question.question for question in train.questions}
    worded = {*texts, *(question.answer for question in train.questions)}
    signals = {signal for text in worded for signal in signals_in(text, instruments)}
    queries = (understand(text, instruments) for text in texts)
    new = [len(_new(question.question, signals, instruments)) for question in val.questions]

    fitted, held_out = ({recording.picture for recording in s.recordings} for s in (train, val))
    kept, others = (seeded_order(ids)[:EXEMPLARS] for ids in (fitted, held_out - fitted))
    looks = torch.stack([look_of(features.read(id)) for id in (*kept, *others)])
    nearest = (looks @ looks[: len(kept)].T).fill_diagonal_(-1).amax(dim=1)
    scope = Scope(
        instruments=instruments,
        signals=sorted(signals),
        forms=sorted({form_of(query) for query in queries if isinstance(query, Query)}),
        new_words=int(np.quantile(new, NEARLY_ALL, method="higher")) if new else 1,
        distance=round(max(LEEWAY * float((1 - nearest).quantile(NEARLY_ALL)), 0.01), 4),
    )
    return scope, looks[: len(kept)]


def unlearnt(scope: Scope, text: str) -> str | None:
    """Why an instrument in the question is beyond the model, or None."""
    names = named_in(_new(text, set(scope.signals), scope.instruments))
    return f"This model never learnt the {spoken(names[0])}." if names else None


def foreign_question(scope: Scope, text: str) -> str | None:
    """Why the model cannot be asked this, or None."""
    new = _new(text, set(scope.signals), scope.instruments)
    if isinstance(query := understand(text, scope.instruments), Query):
        is_known = form_of(query) in scope.forms or (scope.new_words > 0 and not new)
    else:  # Its words must be those of the training questions that graphs cannot settle.
        signals = [*signals_in(text, scope.instruments)]
        is_known = len(new) <= min(scope.new_words, len(signals) // 2) and bool(signals)
    return None if is_known else "This model was trained on no question like this."


def foreign_video(scope: Scope, exemplars: Tensor, features: VideoFeatures) -> str | None:
    """Why the model cannot be asked about this video, or None."""
    if 1 - float((exemplars @ look_of(features)).max()) <= scope.distance:
        return None
    return "This video is unlike all that the model was trained on."


def _new(text: str, known: set[str], instruments: tuple[str, ...]) -> list[str]:
    return [signal for signal in signals_in(text, instruments) if signal not in known]
