"""Keeping a token, and the values in an address's query, out of what a service says back."""

import json
import logging
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote

MARK = "[token]"
#: Anything shorter could stand in a reply by chance.
SHORTEST = 8


class Secrets:
    def __init__(self, token: str, query: str) -> None:
        tokens = [token, *token.split()[-1:]]
        values = [value for _, value in parse_qsl(query) if len(value) >= SHORTEST]
        self._in_messages = _spellings([*tokens, query * (len(query) >= SHORTEST), *values])
        # A value of the query may be the name of a field, and so is left in a good reply.
        self._in_answers = [each.encode() for each in _spellings([*tokens, query]) if len(each) >= SHORTEST]

    def out_of_message(self, text: str) -> str:
        for secret in self._in_messages:
            text = text.replace(secret, MARK)
        return text

    def out_of_answers(self, body: bytes) -> bytes:
        for secret in self._in_answers:
            body = body.replace(secret, MARK.encode())
        return body


def without_queries(record: logging.LogRecord) -> bool:
    """A filter for urllib3's log, which repeats whole addresses."""
    record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True


def _spellings(secrets: Iterable[str]) -> list[str]:
    """As an address or JSON would write them, the longest first."""
    ways = ((each, quote(each, safe=""), each.replace("/", "\\/"), json.dumps(each)[1:-1]) for each in secrets if each)
    return sorted({spelling for each in ways for spelling in each}, key=len, reverse=True)
