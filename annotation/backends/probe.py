"""The check before a long run: do the picture and the sound reach the model?

Processors and servers drop the parts that a model cannot take, and the model still writes a fluent
reply. The length of the prompt gives them away.
"""

import logging

import numpy as np

from shrike_avqa.annotation.backends.interface import Moment
from shrike_avqa.annotation.backends.request import LanguageModel, Request
from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import SAMPLE_RATE

log = logging.getLogger(__name__)

QUESTION = "What is this?"


def check_senses(model: LanguageModel, name: str, sound: bool) -> None:
    """Raises `InputError` if the model is blind, or is deaf and `sound` is wanted."""
    tone = 0.1 * np.sin(2 * np.pi * 440 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    moments = [Moment(np.full((224, 224, 3), 128, np.uint8), tone.astype(np.float32))]
    words = model.prompt_tokens(Request([], False, QUESTION))
    seeing = model.prompt_tokens(Request(moments, False, QUESTION))
    hearing = model.prompt_tokens(Request(moments, True, QUESTION)) if sound else None
    if words is None or seeing is None:
        log.warning("%s reports no token counts: what it sees and hears is unchecked.", name)
    elif seeing <= words:
        raise InputError(f"{name} ignores pictures. Set annotate.model to a multimodal model.")
    elif hearing is not None and hearing <= seeing:
        raise InputError(
            f"{name} ignores sound, so it could only guess at play, hold and louder. "
            "Choose a model that hears, or set annotate.sound to false to send the picture alone."
        )
