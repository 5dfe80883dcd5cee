"""From a question as people type it to what it asks of the graphs.

Every word must be known. One that is not may change the meaning, so the question is declined.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from string import ascii_lowercase
from typing import Literal, NamedTuple

from shrike_avqa.annotation.reading.lexicon import BEYOND, FILLER, NAMES, SIGNALS
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, PLACES, words_of

Form = Literal[
    "exists", "count", "always", "source", "compare", "is", "what", "where", "when", "beside",
    "with", "before", "after", "together",
]  # fmt: skip
Measure = Literal["loud", "long", "early", "left", "ending"]
Sense = Literal["seen", "sounding", "heard", "silent"]  # `heard` takes in those who are not seen
ORDINALS = ("first", "second", "third", "fourth", "fifth")
LONGEST_PHRASE = 4
NAMED = "="  # marks an instrument among the signals


class Who(NamedTuple):
    """A player, as far as the question says."""

    instrument: str | None = None
    place: str | None = None


class Query(NamedTuple):
    """`rank` counts along `measure` from 0, or from -1 at its other end: the quietest, the last."""

    form: Form
    who: tuple[Who, ...] = ()
    measure: Measure | None = None
    rank: int = 0
    sense: Sense = "seen"
    side: str | None = None  # for `beside`
    kinds: bool = False  # `count` counts kinds, and not players
    either: bool = False  # one of `who` is enough
    negated: bool = False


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
    return _query(signals) or Unclear(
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
        {"": "|".join(FILLER.split())},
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
    endings = ("s", "es", "ed", "ing", "ly") if bent else ("s",)
    forms = {
        stem + ending: signal
        for phrase, signal in exact.items()
        if len(phrase) > 2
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


def _query(signals: list[str]) -> Query | None:
    has, who = set(signals), _who(signals)
    if "position" in has and not has & {*PLACES}:
        has.add("where")
    measure, rank = _measure(has)
    sense: Sense = "heard" if "hear" in has else "sounding" if has & {"play", "start"} else "seen"
    negated = signals.count("not") % 2 == 1
    if "silent" in has or (negated and sense != "seen" and has & {"count", "what", "where"}):
        sense, negated = "sounding" if negated and "silent" in has else "silent", False
    query = Query("what", who, measure, rank, sense, either="or" in has, negated=negated)
    if "count" in has:
        plain = not (measure or negated or has & {"together", "stop", "before", "after"})
        plain &= "always" not in has or sense == "silent"
        is_sensible = plain and (who or "instrument" in has or sense != "seen")
        return query._replace(form="count", kinds="kinds" in has) if is_sensible else None
    if signals[:1] == ["when"] and len(who) == 1 and "what" not in has:
        return query._replace(form="when", measure="ending" if "stop" in has else None)
    is_bare = measure == "early" and not who  # `third to come in?`
    if has & {"what", "where"} or is_bare or ("or" in has and measure and len(who) > 1):
        return None if negated else _open_question(query, has)
    return _closed_question(query, signals)


def _measure(has: set[str]) -> tuple[Measure | None, int]:
    """What players are ranked by, and which rank is meant."""
    down = -bool(has & {"less", "by"})
    if has & {"loud", "volume"} or ("by" in has):
        return "loud", down
    if "quiet" in has:
        return "loud", -1 - down
    if has & {"long", "short"} or ("duration" in has and has & {"more", "less"}):
        return "long", -1 if "short" in has else down
    ranks = [rank for rank, word in enumerate(ORDINALS) if word in has]
    if ranks or has & {"last", "before", "after"}:
        rank = max(ranks) if ranks else 0 if "before" in has else -1
        return "ending" if "stop" in has else "early", rank
    if has & {"more", "less"} and (
        has & {"play", "what", "where"}
    ):  # `the lowest instrument`, and `who plays the most`
        return "long" if "play" in has and "where" not in has else "loud", down
    return None, 0


def _who(signals: Sequence[str]) -> tuple[Who, ...]:
    """Each instrument with the place that stands by it, in the order of the comparison."""
    found: list[Who] = []
    current = Who()
    for signal in [*signals, "than"]:
        part = "instrument" if signal.startswith(NAMED) else "place" if signal in PLACES else None
        is_joint = signal in ("than", "or", "and", "compared", "loud", "quiet", "before", "after")
        if current != Who() and (is_joint or (part and getattr(current, part))):
            found, current = [*found, current], Who()
        if part:
            current = current._replace(**{part: signal.removeprefix(NAMED)})
    firsts = [s for s in signals if s == "compared" or s.startswith(NAMED) or s in PLACES]
    return tuple(found[::-1] if firsts[:1] == ["compared"] else found)


def _open_question(query: Query, has: set[str]) -> Query | None:
    """What, which, who or where."""
    who, measure = query.who, query.measure
    if all(one.instrument is None for one in who) and len(who) > 1:  # `..., left or right?`
        return query._replace(form="where", who=()) if measure else None
    one = who[0] if who else Who()
    if len(who) > 1:
        if measure or has & {"before", "after"}:
            return query
        places = {other.place for other in who}
        return (
            query._replace(form="where", who=(Who(one.instrument),)) if None not in places else None
        )
    if "where" in has:
        return query._replace(form="where") if who or measure or query.sense == "silent" else None
    if one.instrument and has & {"before", "after"} and "stop" not in has:
        return query._replace(form="before" if "before" in has else "after", measure=None)
    if one.instrument and has & {"together", "when"}:
        return query._replace(form="with")
    if "beside" in has or (one.place and (one.instrument or measure)):
        anchor = (Who(one.instrument),) if one.instrument else ()
        return (
            query._replace(form="beside", who=anchor, side=one.place) if anchor or measure else None
        )
    if one.instrument:  # `Which violin starts?`
        return (
            query._replace(form="where", measure=measure or "early")
            if measure or "start" in has
            else None
        )
    if not measure and "start" in has:
        return query._replace(measure="early")
    is_plain = measure or not has & {"always", "together", "stop", "when", "duration"}
    return query if is_plain and (who or measure or has & {"instrument", "play", "hear"}) else None


def _closed_question(query: Query, signals: list[str]) -> Query | None:
    """Yes or no."""
    has, who = set(signals), query.who
    if "or" in has and len(who) > 1 and all(one.place for one in who) and who[0].instrument:
        return query._replace(form="where", who=(Who(who[0].instrument),), measure=None)
    if query.measure:
        forms: dict[int, Form] = {1: "is", 2: "compare"}
        return query._replace(form=forms[len(who)]) if len(who) in forms else None
    if len(who) == 2 and who[0].place in ("left", "right") and not has & {"and", "or"}:
        pair = Who(who[0].instrument), Who(who[1].instrument)  # `Is it to the left of the cello?`
        rank = -(who[0].place == "right")
        return query._replace(form="compare", who=pair, measure="left", rank=rank)
    lasting = "throughout" in has and "play" in has and not has & {"there", "silent", "not", "hear"}
    if len(who) == 1 and (has & {"always", "stop"} or lasting):
        negated = query.negated != ("stop" in has)
        return None if "see" in has else query._replace(form="always", negated=negated)
    if not who:
        is_source = "instrument" in has and has & {"source", "see"} and has & {"play", "hear"}
        return query._replace(form="source") if is_source else None
    if has & {"beside", "when", "always", "stop", "than", "more", "less", "duration"}:
        return None
    if not (who[0].instrument or has & {"there", "play", "hear", "see", "silent"}):
        return None
    # What sounds may be out of the picture.
    sense = "heard" if query.sense == "sounding" else query.sense
    at_once = "together" in has and sense == "heard" and len(who) > 1
    return query._replace(form="together" if at_once else "exists", sense=sense)
