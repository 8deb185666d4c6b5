"""The adapter for a language model behind the OpenAI chat protocol, as a classifier or an extractor."""

import threading
from typing import Any, NamedTuple

import pandas as pd

from mlbehave import sensitive, words
from mlbehave.errors import CannotJudge
from mlbehave.models.answers import Refused
from mlbehave.models.base import TURN, Model
from mlbehave.models.language_replies import Answer, ReplyReader
from mlbehave.models.prompts import Prompt
from mlbehave.models.remote_model import RemoteModel
from mlbehave.models.service_connection import TEMPORARY, Connection, Reply
from mlbehave.models.service_protocols import encoded
from mlbehave.models.watchers import current_watcher
from mlbehave.settings import ModelSettings

PATH = "/chat/completions"
#: Hosted models also answer with 500 and 529 when they are overloaded.
_RETRIED = *TEMPORARY, 500, 529


class _Question(NamedTuple):
    """What makes two requests identical: the text of each message, and for which time it is asked."""

    texts: tuple[str, ...]
    turn: int


class UnaskedLanguageModel(Model):
    """What its settings tell of a language model, for tools that must send nothing. Its answers are placeholders."""

    def __init__(self, settings: ModelSettings) -> None:
        _check_settings(settings)
        texts = {"system": settings.service.system, "user": settings.service.prompt}
        self.prompts = {role: Prompt(text) for role, text in texts.items() if text}
        self.inputs = list(dict.fromkeys(slot for each in self.prompts.values() for slot in each.slots))
        if not self.inputs:
            raise CannotJudge("Its `prompt` would hold no row. Put a column's name in single braces, as in {text}.")
        self.named_labels = settings.labels or {str(label): label for label in settings.ascending}
        if self.named_labels:
            self.task, self.labels = "classification", list(self.named_labels.values())
        else:
            self.task, self.outputs = "regression", list(settings.outputs)

    def predict(self, rows: pd.DataFrame) -> pd.Series | pd.DataFrame:
        if self.labels:
            return pd.Series(self.labels[0], rows.index)
        return pd.DataFrame(0.0, rows.index, list(self.outputs or ()))


class LanguageModel(RemoteModel):
    """A prompt around a language model. Each row is one request, which is sent only once in a run."""

    takes_turn = True

    def __init__(self, settings: ModelSettings) -> None:
        known = UnaskedLanguageModel(settings)
        super().__init__(settings, Connection(str(settings.url), settings.service, "shorten `prompt`"))
        self.connection.path = self.connection.path.rstrip("/").removesuffix(PATH) + PATH
        self.inputs, self.task, self.labels, self.outputs = known.inputs, known.task, known.labels, known.outputs
        self._prompts = known.prompts
        self._reader = ReplyReader(known.named_labels, settings.outputs or list(filter(None, [settings.prediction])))
        self.replies = self._replies
        #: The outcome of each request so far. A refusal is kept too, so that finding its row costs nothing.
        self._answers: dict[_Question, Answer] = {}
        self._refusals: dict[_Question, str] = {}
        self._sent, self._lock = 0, threading.Lock()

    @property
    def kind(self) -> str:
        return f"A language model ({self._options.model})"

    def predict(self, rows: pd.DataFrame) -> pd.Series | pd.DataFrame:
        return self._predictions(self._ask(rows))

    def _replies(self, rows: pd.DataFrame) -> pd.DataFrame:
        found = [(each.reply, each.values is not None) for each in self._ask(rows)]
        return pd.DataFrame(found, columns=["reply", "is_valid"])

    def _predictions(self, answers: list[Answer]) -> pd.Series | pd.DataFrame:
        if not self.outputs:
            return pd.Series([each.values and each.values[0] for each in answers], dtype=object)
        values = [each.values or (None,) * len(self.outputs) for each in answers]
        return pd.DataFrame(values, columns=list(self.outputs), dtype=object)

    def request(self, rows: pd.DataFrame) -> bytes:
        if len(rows) != 1:
            raise CannotJudge("A language model gets one row in a request. Write `predicting 1 row`.")
        return self._body(self._questions(rows)[0])

    def predictions_in(self, reply: Reply, count: int) -> list[Any]:
        answer = self._reader.answer_in(self.connection.parsed(reply))
        if answer.values is None:
            raise CannotJudge(f"It gave the invalid reply {sensitive.quoted(answer.reply, sensitive.ANY_COLUMN)}.")
        return [self._predictions([answer])]

    def reserve(self, count: int) -> None:
        self._announce(count, "Ask for fewer calls")
        self._sent += count

    def _questions(self, rows: pd.DataFrame) -> list[_Question]:
        texts = zip(*(each.filled(rows) for each in self._prompts.values()), strict=True)
        return list(map(_Question, texts, rows[TURN].tolist() if TURN in rows else [1] * len(rows)))

    def _body(self, question: _Question) -> bytes:
        messages = [{"role": role, "content": text} for role, text in zip(self._prompts, question.texts, strict=True)]
        return encoded({"model": self._options.model, "messages": messages, **self._options.parameters})

    def _ask(self, rows: pd.DataFrame) -> list[Answer]:
        questions = self._questions(rows)
        with self._lock:
            new = [each for each in dict.fromkeys(questions) if each not in self._answers]
            if refusal := next(filter(None, map(self._refusals.get, new)), None):
                raise Refused(refusal)
            if new:
                self._announce(len(new), "Use fewer rows, as with `Given a sample of 100 rows`")
                self._send(new)
        return [self._answers[each] for each in questions]

    def _announce(self, count: int, way_out: str) -> None:
        """Say how many requests are about to be sent, or raise if they would pass the cap."""
        requests, total, cap = words.count(count, "request"), self._sent + count, self._options.max_requests
        if total > cap:
            raise CannotJudge(
                f"This needs {requests}{f' after the {self._sent:,} so far' * bool(self._sent)}, and a run may make "
                f"{cap:,}, so none of them was sent. {way_out}, or raise `max_requests` in its settings."
            )
        name = words.quoted(self._settings.name)
        current_watcher().announce(
            f"Sending {requests} to {name}. That makes {total:,} of at most {cap:,} in this run."
        )

    def _send(self, questions: list[_Question]) -> None:
        """Send the questions. Each answer is kept as it comes, so that a failure loses none that was paid for."""
        progress, before, counting = current_watcher().progress, len(self._answers), threading.Lock()

        def send(question: _Question) -> None:
            with counting:
                self._sent += 1
            try:
                completion = self.connection.parsed(self.connection.send(self._body(question), _RETRIED))
            except Refused as refusal:
                self._refusals[question] = f"{refusal}"
                raise
            self._answers[question] = self._reader.answer_in(completion)
            with counting:
                progress(len(self._answers) - before, len(questions))

        self._send_all(send, questions)


def _check_settings(settings: ModelSettings) -> None:
    options = settings.service
    if not (options.model and options.prompt):
        raise CannotJudge("A language model needs a `model` and a `prompt` in its settings.")
    if bool(settings.labels or settings.ascending) == bool(settings.outputs):
        raise CannotJudge(
            "A language model needs either `labels` or `outputs` in its settings: the replies that it may give, "
            "or the fields of its JSON reply."
        )
    if settings.outputs and settings.prediction not in (None, *settings.outputs):
        raise CannotJudge(f"Its `prediction` must be one of its `outputs`: {words.listed(settings.outputs, 'or')}.")
    given = vars(settings) | vars(options)
    for reason, keys in {
        "Its `prompt` says what it is sent": ("inputs", "request", "images"),
        "It gives no probabilities": ("probabilities", "order", "order_field", "threshold", "scale"),
        "Its reply is one label or its outputs": ("multilabel", "features"),
    }.items():
        if key := next(filter(given.get, keys), None):
            raise CannotJudge(f"{reason}, so its settings can have no `{key}`.")
    if key := next((key for key in ("model", "messages", "stream", "n") if key in options.parameters), None):
        raise CannotJudge(f"Its `parameters` can have no `{key}`, since each row gets one whole reply to its `prompt`.")
