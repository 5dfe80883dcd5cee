"""What a question asks of the graphs, from the signals in its words.

Each form of question lists the signals that it can account for. Any other makes it unclear.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from shrike_avqa.annotation.vocabulary import PLACES

Form = Literal[
    "exists", "count", "always", "source", "compare", "is", "what", "where", "when", "beside",
    "with", "before", "after", "together",
]  # fmt: skip
Measure = Literal["loud", "long", "early", "left", "ending"]
Sense = Literal["seen", "sounding", "heard", "silent"]  # `heard` takes in those who are not seen
ORDINALS = ("first", "second", "third", "fourth", "fifth")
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


_ANYWHERE = {"instrument", "there", "see", "play", "hear", "throughout", "position", "and", *PLACES}
_RANKING = {
    "loud", "quiet", "volume", "long", "short", "duration", "more", "less", "high", "low", "last",
    "before", "after", "start", "stop", "source", "music", *ORDINALS,
}  # fmt: skip
_OPEN = {"what", "kinds", "other", "as"}
_COMPARING = {*_RANKING, "than", "compared", "by", "between", "or"}
ACCOUNTS_FOR: dict[Form, set[str]] = {
    "exists": {"not", "silent", "or", "both", "source", "together", "music"},
    "count": {"count", "what", "kinds", "not", "silent", "or", "source", "music"},
    "always": {"always", "stop", "not", "duration"},
    "source": {"source", "music"},
    "compare": {*_COMPARING, "not"} - {"or"},
    "is": {*_RANKING, "not"},
    "what": {*_OPEN, *_COMPARING, "not", "silent"} - {"music"},
    "where": {*_OPEN, *_COMPARING, "where", "not", "silent"},
    "when": {"when", "start", "stop"},
    "beside": {*_OPEN, *_RANKING, "beside"},
    "with": {*_OPEN, "together", "when", "source"},
    "before": {*_OPEN, "before", "start", "duration", "than"},
    "after": {*_OPEN, "after", "start", "duration", "than"},
    "together": {"together", "both", "as"},
}


def query_of(signals: list[str]) -> Query | None:
    """None if they fit no form."""
    has, who = {signal for signal in signals if not signal.startswith(NAMED)}, _who(signals)
    if "position" in has and not has & {*PLACES}:
        has.add("where")
    measure, rank = _measure(has)
    sense: Sense = "heard" if "hear" in has else "sounding" if has & {"play", "start"} else "seen"
    negated = signals.count("not") % 2 == 1
    if "silent" in has or (negated and sense != "seen" and has & {"count", "what", "where"}):
        sense, negated = "sounding" if negated and "silent" in has else "silent", False
        has -= {"always"}
    plain = Query("what", who, measure, rank, sense, either="or" in has, negated=negated)
    is_bare = measure == "early" and not who  # `third to come in?`
    is_choice = "or" in has and len(who) > 1 and "than" not in has
    if "count" in has:
        query = _count(plain, signals)
    elif signals[:1] == ["when"] and len(who) == 1 and "what" not in has:
        query = plain._replace(form="when", measure="ending" if "stop" in has else None)
    elif has & {"what", "where"} or is_bare or (is_choice and measure):
        query = None if negated else _open_question(plain, has)
    else:
        query = _closed_question(plain, signals, has)
    if query is None or has - _ANYWHERE - ACCOUNTS_FOR[query.form]:
        return None
    # A word of comparison must have been used for one.
    is_idle = not query.measure and has & {"more", "less", "high", "low", "volume", "between"}
    return None if is_idle or ("both" in has and len(who) < 2) else query


def _measure(has: set[str]) -> tuple[Measure | None, int]:
    """What players are ranked by, and which rank is meant."""
    nth = max((rank for rank, word in enumerate(ORDINALS) if word in has), default=None)
    down = bool(has & {"less", "low", "by"})

    def end(is_down: bool) -> int:
        return -1 - (nth or 0) if is_down else nth or 0

    # `The lowest instrument` is MUSIC-AVQA's quietest, but one that plays lower is another matter.
    if has & {"loud", "volume", "by", "quiet"} or ("low" in has and has & {"what", "where"}):
        return "loud", end(down != ("quiet" in has))
    if has & {"long", "short"} or (has & {"more", "less"} and has & {"duration", "play", "hear"}):
        return "long", end(down or "short" in has)
    if nth is not None or has & {"last", "before", "after"}:
        is_down = "last" in has or (nth is None and "before" not in has)
        return "ending" if "stop" in has else "early", end(is_down)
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


def _count(query: Query, signals: list[str]) -> Query | None:
    """Not `How many instruments are left of the flute?`, which counts others than it names."""
    subjects = [s for s in signals if s == "instrument" or s.startswith(NAMED)]
    is_relative = subjects[:1] == ["instrument"] and any(who.instrument for who in query.who)
    if query.negated or is_relative or not (subjects or query.sense != "seen"):
        return None
    return query._replace(form="count", kinds="kinds" in signals)


def _open_question(query: Query, has: set[str]) -> Query | None:
    """What, which, who or where."""
    who, measure = query.who, query.measure
    one = who[0] if who else Who()
    if len(who) > 1:
        if not any(other.instrument for other in who):  # `..., left or right?`
            return query._replace(form="where", who=()) if measure else None
        if measure:
            return query if "than" not in has else None
        is_sides = all(other.place for other in who) and not who[1].instrument
        return query._replace(form="where", who=(Who(one.instrument),)) if is_sides else None
    if "where" in has:
        return query._replace(form="where") if who or measure or query.sense == "silent" else None
    if one.instrument and has & {"before", "after"}:
        return query._replace(form="before" if "before" in has else "after", measure=None)
    if one.instrument and has & {"together", "when"}:
        return query._replace(form="with")
    if "beside" in has or (one.place and (one.instrument or measure)):
        anchor = (Who(one.instrument),) if one.instrument else ()
        # Not `the first instrument from the left`, whose order is not one of sound.
        is_anchored = (
            not measure if anchor else measure and (measure != "early" or query.sense != "seen")
        )
        return query._replace(form="beside", who=anchor, side=one.place) if is_anchored else None
    if not measure and "start" in has:
        query = query._replace(measure="early")
    if one.instrument:  # `Which violin starts?`
        return query._replace(form="where") if query.measure else None
    if not query.measure and has & {"stop", "duration", "source"}:
        return None
    return query if who or query.measure or has & {"instrument", "play", "hear"} else None


def _closed_question(query: Query, signals: list[str], has: set[str]) -> Query | None:
    """Yes or no, unless it offers a choice."""
    who = query.who
    if "or" in has and len(who) > 1 and not has & {"there", "see", "hear", "play", "not", "than"}:
        if all(one.place for one in who):  # `Is the violin on the left or the right?`
            return (
                query._replace(form="where", who=(Who(who[0].instrument),))
                if who[0].instrument
                else None
            )
        return query._replace(who=(Who(None, who[0].place),) if who[0].place else ())
    if query.measure:
        forms: dict[int, Form] = {1: "is", 2: "compare"}
        return query._replace(form=forms[len(who)]) if len(who) in forms else None
    if len(who) == 2 and not has & {"and", "or", "together"} and has & {*PLACES}:
        # `Is the violin to the left of the cello?`, and no other order of those three.
        parts = [s[0] == NAMED for s in signals if s.startswith(NAMED) or s in PLACES]
        if parts != [True, False, True] or "middle" in has:
            return None
        pair, rank = (Who(who[0].instrument), Who(who[1].instrument)), -("right" in has)
        return query._replace(form="compare", who=pair, measure="left", rank=rank)
    lasting = "throughout" in has and "play" in has and not has & {"there", "silent", "not", "hear"}
    if len(who) == 1 and (has & {"always", "stop"} or lasting):
        negated = query.negated != ("stop" in has)
        return None if "see" in has else query._replace(form="always", negated=negated)
    if not who:
        is_source = (
            "instrument" in has and has & {"source", "see"} and has & {"play", "hear", "music"}
        )
        return query._replace(form="source") if is_source else None
    if not (who[0].instrument or has & {"there", "play", "hear", "see", "silent"}):
        return None
    if len(who) > 1 and has & {"not", "silent"} and "or" not in has:  # Of which is it said?
        return None
    # What sounds may be out of the picture.
    sense = "heard" if query.sense == "sounding" or "music" in has else query.sense
    at_once = "together" in has and sense == "heard" and len(who) > 1
    return query._replace(form="together" if at_once else "exists", sense=sense)
