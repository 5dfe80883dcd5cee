"""The answering network: everything that stage 2 trains."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from shrike_avqa.models.batches import Questions, Triplets, Videos
from shrike_avqa.models.fusion import Fusion, PatchAlignment
from shrike_avqa.models.inputs import Projection, VideoInputs
from shrike_avqa.models.selection import TripletSelection
from shrike_avqa.models.settings import AnswerSettings, ModelSettings, TextWidths, VideoWidths
from shrike_avqa.models.temporal import TemporalIntegration


class Watched(NamedTuple):
    """All that can be computed of a video before a question is asked."""

    streams: Tensor  # [B, 2, T, D], F_v and F_a
    mixed: Tensor  # [B, 2, T, D], the first three terms of Eq. 7–8
    patches: Tensor  # [B, T, M, D], F'_p
    mask: Tensor  # [B, T]


class Answers(NamedTuple):
    """The logits, and where the network looked to get them."""

    logits: Tensor  # [B, answers]
    visual_windows: Tensor | None = None  # [B, E, T]
    audio_windows: Tensor | None = None  # [B, E, T]
    triplet_scores: Tensor | None = None  # [B, S, L], zero where not chosen


class Answerer(nn.Module):
    """A sample's output depends neither on the rest of its batch nor on padding."""

    def __init__(
        self,
        model: ModelSettings,
        answer: AnswerSettings,
        widths: VideoWidths,
        text: TextWidths,
        answers: int,
    ) -> None:
        super().__init__()
        self.inputs = VideoInputs(model, widths)
        self.sentence = Projection(text.sentence, model.width)
        self.words = Projection(text.word, model.width)
        self.fusion = Fusion(model, with_words=True)
        self.alignment = PatchAlignment(model)
        self.visual_time = TemporalIntegration(model, answer)
        self.audio_time = TemporalIntegration(model, answer)
        self.selection = TripletSelection(model, answer.top_k) if model.scene_graph else None
        self.dropout = nn.Dropout(model.dropout)
        self.classifier = nn.Linear((3 + model.scene_graph) * model.width, answers)

    def forward(self, videos: Videos, questions: Questions, triplets: Triplets | None) -> Answers:
        return self.answer(self.watch(videos), questions, triplets)

    def watch(self, videos: Videos) -> Watched:
        """The question-free half."""
        streams, patches = self.inputs.streams(videos), self.inputs.patches(videos)
        mixed = self.fusion.mix(streams, videos.mask)
        return Watched(streams, mixed, self.alignment.refine(patches), videos.mask)

    def answer(self, video: Watched, questions: Questions, triplets: Triplets | None) -> Answers:
        """The rest. `triplets` come from the frozen decoder, if the model has one."""
        sentence, words = self.sentence(questions.sentence), self.words(questions.words)
        read = self.fusion.read(video.streams, words, questions.mask)
        fused = self.fusion.finish(video.mixed + read)
        v_q, a_q = fused.unbind(1)

        # As Algorithm 1 has it, both p_v and p_a add v_q and use the visual windows.
        aligned = v_q[:, None] + self.alignment(fused, video.patches)
        seen, visual_windows = self.visual_time(sentence, v_q, aligned, video.mask)
        heard, audio_windows = self.audio_time(sentence, a_q, a_q[:, None], video.mask)

        parts, scores = [heard.flatten(1), seen.flatten(1)], None
        if self.selection is not None:
            relations, scores = self.selection(sentence, triplets)
            parts.append(relations)
        logits = self.classifier(self.dropout(torch.cat(parts, dim=-1)))
        return Answers(logits.float(), visual_windows, audio_windows, scores)
