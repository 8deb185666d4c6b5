"""The -D options that a project's own code read. A run holds for those values only."""

import hashlib
from collections.abc import Iterator, Mapping

from mlbehave.reports.results import Results


def is_redirect(key: str) -> bool:
    """Whether it is one of the library's own options."""
    return key.startswith(("model.", "data.")) or key == "cluster"


def value_digest(value: object, results: Results) -> str:
    """A value may be a password, so the results hold a salted hash that is slow to guess."""
    text, salt = str(value).encode(errors="replace"), str(results.started_ns).encode()
    return hashlib.pbkdf2_hmac("sha256", text, salt, 100_000).hex()


def other_defines(results: Results, given: Mapping[str, str]) -> Iterator[str]:
    """An objection for each that `release` was not given with the same value."""
    for key, digest in results.defines.items():
        if key not in given or value_digest(given[key], results) != digest:
            yield (
                f"The run was made with {'another value for ' * (key in given)}-D {key}, which the project's code "
                "read. Run behave without it, or give release the same -D."
            )
