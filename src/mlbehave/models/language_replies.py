"""Reading a language model's reply as a label or as outputs. A reply that does not fit exactly is never guessed at."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from mlbehave.errors import CannotJudge
from mlbehave.models.prompts import as_text
from mlbehave.models.service_replies import field_of

#: How servers say that the model ended its reply by itself. The protocol's own word is "stop".
_FINISHED = None, "stop", "eos", "eos_token", "stop_sequence", "end_turn"
_QUOTES = '""', "''", "“”", "\u2018\u2019", "``"
_FENCED = re.compile(r"```(?i:json)?(.*)```", re.DOTALL)


class Answer(NamedTuple):
    """A reply's text, and the label or the outputs that it gives. `values` is None if it is invalid."""

    reply: str
    values: tuple[Any, ...] | None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: tuple[_Choice]


class ReplyReader:
    """Reads a reply as one of the `labels`, or as a JSON object with the `fields`. With both, the field is a label."""

    def __init__(self, labels: Mapping[str, Any], fields: Sequence[str]) -> None:
        self._fields = fields
        #: The labels that a text stands for, as it is written and in any letter case.
        self._exact: dict[str, set[Any]] = {}
        self._caseless: dict[str, set[Any]] = {}
        for name, label in labels.items():
            for text in name, as_text(label):
                self._exact.setdefault(text, set()).add(label)
                self._caseless.setdefault(text.casefold(), set()).add(label)

    def answer_in(self, completion: Any) -> Answer:
        """Read the JSON of a chat completion. A reply that was not finished says why in front of its text."""
        try:
            (choice,) = msgspec.convert(completion, _Completion).choices
        except msgspec.ValidationError as error:
            raise CannotJudge(f"Its reply does not follow the OpenAI chat protocol. {error}.") from None
        message = choice.message
        text = (message.refusal or message.content or "").encode(errors="replace").decode()
        if message.refusal:
            return Answer(f"(refused) {text}", None)
        if choice.finish_reason not in _FINISHED:
            return Answer(f"(cut off: {choice.finish_reason}) {text}".rstrip(), None)
        try:
            return Answer(text, self._values_in(text))
        except (ValueError, RecursionError, CannotJudge):
            return Answer(text, None)

    def _values_in(self, text: str) -> tuple[Any, ...]:
        values = _fields_in(text, self._fields) if self._fields else (text,)
        if self._exact and None in values:
            raise ValueError("A label is missing.")
        return (self._label_in(as_text(values[0])),) if self._exact else values

    def _label_in(self, text: str) -> Any:
        for bare in _with_less_punctuation(text.strip()):
            if labels := self._exact.get(bare) or self._caseless.get(bare.casefold()):
                (label,) = labels  # A text that fits two labels is invalid too.
                return label
        raise ValueError("It is no label.")


def _with_less_punctuation(text: str) -> list[str]:
    """Return the text, and then what is left without one pair of quotes, one closing full stop, or both."""
    plain = [text, text.removesuffix(".")]
    unquoted = [each[1:-1] for each in plain if len(each) > 1 and each[0] + each[-1] in _QUOTES]
    return [*plain, *unquoted, *(each.removesuffix(".") for each in unquoted if not text.endswith("."))]


def _fields_in(text: str, fields: Sequence[str]) -> tuple[Any, ...]:
    fenced = _FENCED.fullmatch(text.strip())
    content = json.loads(fenced[1] if fenced else text, object_pairs_hook=_object, parse_constant=_not_json)
    if not isinstance(content, dict):
        raise ValueError("It is no object.")
    values = tuple(field_of(content, field) for field in fields)
    for value in values:
        if isinstance(value, list | dict) or (isinstance(value, int | float) and abs(value) > sys.float_info.max):
            raise ValueError("A field is no text, flag or finite number.")
        str(value).encode()  # JSON can spell half of a character, which no table can hold.
    # Python takes True for 1, and one output may hold both.
    return tuple(as_text(each) if isinstance(each, bool) else each for each in values)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("A key is there twice.")
    return found


def _not_json(constant: str) -> None:
    raise ValueError(f"JSON has no {constant}.")
