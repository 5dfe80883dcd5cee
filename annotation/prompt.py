"""What a language model is told.

The paper's own prompt is unpublished; this one follows its account in section 6.2. The text is its
own version: it is stored in each annotation and is part of the key of each cached reply.
"""

from collections.abc import Sequence

from shrike_avqa.annotation.vocabulary import NOTHING, Vocabulary

# It names no instrument outside the list: small models copy an example in place of looking.
_SCENE_GRAPH = """\
You are given {evidence} from a video of a musical performance. Write its scene graph.

The instruments that you may name: {instruments}.
Number the people, and each kind of instrument, from left to right: person_1, person_2.

Write one fact a line, as three words, in these forms. A and B stand for numbered instruments.
person_1 play A: the person is making sound with A
person_1 hold A: the person has A but is not sounding it
A left scene, A middle scene, A right scene: where A is in the picture
A left B, A right B: A is on that side of B, as the viewer sees them
{louder}
For each instrument in the picture, say who plays or holds it, and where it is. Then compare the \
instruments, if there are several. Write each fact once, at most {max_triplets} lines, and nothing \
else. If there is no instrument, write: {nothing}"""

_ANSWER = """\
You are given moments from a video of a musical performance, in order, each as {evidence}. \
Answer the question that follows them with exactly one of these, and nothing else: {answers}."""


def scene_graph_prompt(vocabulary: Vocabulary, max_triplets: int, sound: bool) -> str:
    """The instruction for describing one segment. Without sound it does not ask what is louder."""
    return _SCENE_GRAPH.format(
        evidence=_evidence(sound),
        instruments=", ".join(vocabulary.instruments),
        louder="A louder B: A sounds louder than B\n" if sound else "",
        max_triplets=max_triplets,
        nothing=NOTHING,
    )


def answer_prompt(answers: Sequence[str], sound: bool) -> str:
    """The instruction for answering a question with no scene graph (the paper's Table 4)."""
    return _ANSWER.format(evidence=_evidence(sound), answers=", ".join(answers))


def _evidence(sound: bool) -> str:
    return "one frame and one second of sound" if sound else "one frame"
