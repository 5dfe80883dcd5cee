"""One form for each way that people and programs write a question or an answer."""

import re
import unicodedata
from functools import lru_cache
from itertools import product

_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = [*_UNITS.split(), *_TEENS.split()]
NUMBERS += [" ".join(n).removesuffix(" zero") for n in product(_TENS.split(), _UNITS.split())]
# A spreadsheet writes TRUE and FALSE in its user's language.
_TRUE = (
    "true wahr vrai verdadero verdadeiro vero waar sant sann tosi prawda pravda igaz doğru истина"
)
_FALSE = "false falsch faux falso onwaar falskt usann epätosi fałsz nepravda hamis yanliş ложь"
_TRUTHS = dict.fromkeys(_TRUE.split(), "yes") | dict.fromkeys(_FALSE.split(), "no")


def clean_text(text: str) -> str:
    """A question as the encoder is given it: plain punctuation, and `_` read as a space."""
    visible = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u200b", "")
    return " ".join(visible.replace("_", " ").replace("\0", " ").split())


@lru_cache(maxsize=4096)
def answer_key(answer: str) -> str:
    """Answers with one key are the same answer: `Acoustic Guitar.` is `acoustic_guitar`."""
    key = clean_text(answer).casefold()
    key = re.sub(r"(?<=[a-z])-(?=[a-z])", " ", key.lstrip("\"'“*").rstrip("\"'”*.,!。 ") or key)
    words = (re.sub(r"^(\d+)(\.0+|,00?)$", r"\1", word) for word in key.split())
    spelled = (NUMBERS[int(word)] if word.isdecimal() and len(word) < 3 else word for word in words)
    return _TRUTHS.get(key) or " ".join(spelled)
