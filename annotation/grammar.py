"""The replies that a model may give, in the two notations that decoding engines take."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from shrike_avqa.annotation.vocabulary import NOTHING, SCENE, Vocabulary

_REGEX_SYNTAX = re.compile(r"[\\.^$*+?()\[\]{}|]")


@dataclass(frozen=True)
class Grammar:
    """One finite set of texts, as a regular expression and as a GBNF expression (llama.cpp's).

    `longest` is the length in bytes of the longest text.
    """

    regex: str
    expression: str
    longest: int

    @property
    def gbnf(self) -> str:
        """The whole grammar in GBNF."""
        return f"root ::= {self.expression}"

    @property
    def max_tokens(self) -> int:
        """Room for any reply and its end token, even if it is spelt a byte at a time."""
        return self.longest + 1

    def accepts(self, text: str) -> bool:
        """Whether `text` is a whole reply in this grammar."""
        return re.fullmatch(self.regex, text) is not None


def scene_graph_grammar(vocabulary: Vocabulary, max_triplets: int) -> Grammar:
    """`none`, or 1 to `max_triplets` lines that each have one of the vocabulary's shapes.

    Repeats and contradictions are beyond a grammar of this size, and are left to the parser.
    """
    space, newline = _text(" "), _text("\n")
    line = _either(
        *(
            _chain(_names(subjects), space, one_of(predicates), space, _names(objects))
            for subjects, predicates, objects in vocabulary.shapes
        )
    )
    # A model that ends its last line before it stops must not be forced to invent another.
    lines = _chain(line, _up_to(max_triplets - 1, _chain(newline, line)), _up_to(1, newline))
    return _either(_text(NOTHING), lines)


def one_of(texts: Sequence[str]) -> Grammar:
    """Exactly one of `texts`."""
    return _either(*map(_text, texts))


def _names(classes: Sequence[str]) -> Grammar:
    if SCENE in classes:
        return one_of(classes)
    return _chain(one_of(classes), _up_to(1, _chain(_text("_"), Grammar("[1-9]", "[1-9]", 1))))


def _text(text: str) -> Grammar:
    # re.escape also escapes spaces and line ends, which not every engine reads as Python does.
    regex = _REGEX_SYNTAX.sub(r"\\\g<0>", text).replace("\n", r"\n")
    return Grammar(regex, json.dumps(text, ensure_ascii=False), len(text.encode()))


def _chain(*parts: Grammar) -> Grammar:
    return Grammar(
        "".join(part.regex for part in parts),
        " ".join(part.expression for part in parts),
        sum(part.longest for part in parts),
    )


def _either(*parts: Grammar) -> Grammar:
    return Grammar(
        f"({'|'.join(part.regex for part in parts)})",
        f"({' | '.join(part.expression for part in parts)})",
        max(part.longest for part in parts),
    )


def _up_to(times: int, part: Grammar) -> Grammar:
    if times == 0:
        return _text("")
    count = "?" if times == 1 else f"{{0,{times}}}"
    return Grammar(f"({part.regex}){count}", f"({part.expression}){count}", times * part.longest)
