"""From a question as people type it to what it asks of the graphs.

Every word must be known. One that is not may change the meaning, so the question is declined.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from shrike_avqa.annotation.reading.lexicon import BEYOND, FILLER, FILLING, NAMES, SIGNALS
from shrike_avqa.annotation.reading.query import NAMED, Query, query_of
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, words_of

LONGEST_PHRASE = 4


class Unclear(NamedTuple):
    """Why a question cannot be put to the graphs."""

    reason: str
    words: tuple[str, ...] = ()  # those that are not known


@lru_cache(maxsize=4096)
def understand(text: str, instruments: tuple[str, ...] = INSTRUMENTS) -> Query | Unclear:
    """`instruments` are those that the annotator could have named."""
    signals = [*signals_in(text, instruments)]
    if beyond := [signal for signal in signals if signal in BEYOND]:
        return Unclear(f"Scene graphs say nothing of {beyond[0]}.")
    if unknown := tuple(signal[1:] for signal in signals if signal.startswith("?")):
        return Unclear(
            f"Scene graphs say nothing of {' or '.join(map(repr, unknown[:3]))}.", unknown
        )
    if absent := [name for name in named_in(signals) if name not in instruments]:
        return Unclear(f"The annotator does not look for the {absent[0].replace('_', ' ')}.")
    return query_of(signals) or Unclear(
        "Scene graphs tell which instruments are where, when each plays, and which is louder."
    )


def named_in(signals: Sequence[str]) -> list[str]:
    """The instruments among them."""
    return [signal[1:] for signal in signals if signal.startswith(NAMED)]


def signals_in(text: str, instruments: tuple[str, ...]) -> Iterator[str]:
    """The names in `SIGNALS` and `BEYOND`, `=` with an instrument, or `?` with an unknown word."""
    text = re.sub(r"[,;] *(right|correct|yes|no)\W*$", "", text.lower().replace("\u2019", "'"))
    # `Isn't it louder?` expects a yes, and asks what `Is it louder?` does.
    text = re.sub(r"^\W*(is|are|does|do|did|was|ca)n'?t\b", "is", text)
    text = re.sub(r"\b(is|are|does|do|did|was|were|has|have|ca)n'?t\b|\bcannot\b", "not", text)
    # In `Is it the left one who starts?`, the second verb's subject asks nothing.
    if re.match(r"\W*(is|are|does|did|was|am)\b", text):
        text = re.sub(r"\b(who|what|which)\b", "", text)
    phrases, words, at = _phrases(instruments), words_of(text), 0
    words = [word if word in phrases else _nearest(word, instruments) for word in words]
    while at < len(words):
        spans = (" ".join(words[at : at + size]) for size in range(LONGEST_PHRASE, 0, -1))
        phrase = next((span for span in spans if span in phrases), words[at])
        if signal := phrases.get(phrase, f"?{phrase}"):
            yield signal
        at += phrase.count(" ") + 1


@cache
def _phrases(instruments: tuple[str, ...], bent: bool = True) -> dict[str, str]:
    """Each phrase with its signal; an empty one for filler."""
    every = dict.fromkeys([*INSTRUMENTS, *instruments])
    tables = (
        {"": "|".join([*FILLER.split(), FILLING])},
        SIGNALS | BEYOND,
        {NAMED + name: others for name, others in NAMES.items()},
        {NAMED + name: name for name in every},
    )
    exact = {
        " ".join(words_of(phrase)): signal
        for table in tables
        for signal, phrases in table.items()
        for phrase in phrases.split("|")
    }
    # Beside a user's `electric_guitar`, `guitar` is no longer one instrument.
    for word in {word for name in every if name not in INSTRUMENTS for word in name.split("_")[1:]}:
        if exact.get(word, "").startswith(NAMED) and word not in every:
            del exact[word]
    endings = ("s", "es", "ed", "ing", "ly") if bent else ("s",)
    forms = {
        stem + ending: signal
        for phrase, signal in exact.items()
        if len(phrase) > 2 and phrase != "one"
        for stem in ((phrase, phrase.removesuffix("e"), phrase + phrase[-1]) if bent else (phrase,))
        for ending in (*endings, *("ist", "ists") * signal.startswith(NAMED))
    }
    return forms | exact


@cache
def _words(instruments: tuple[str, ...], bent: bool = True) -> frozenset[str]:
    return frozenset(word for phrase in _phrases(instruments, bent) for word in phrase.split())


@lru_cache(maxsize=4096)
def _nearest(word: str, instruments: tuple[str, ...]) -> str:
    """The word, or the one of which it is a slip: two letters swapped, or one lost or wrong."""
    if word in _words(instruments) or not 3 <= len(word) <= 20:
        return word
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    slips = {head + tail[1::-1] + tail[2:] for head, tail in cuts}
    # A short word that is one letter from a known one is mostly another word: viola, lute.
    for head, tail, letter in ((*cut, letter) for cut in cuts for letter in ascii_lowercase):
        slips |= {head + letter + tail} if len(word) >= 4 else set()
        slips |= {head + letter + tail[1:], head + tail[1:]} if len(word) >= 7 else set()
    return min(slips & _words(instruments, bent=False) or [word])
