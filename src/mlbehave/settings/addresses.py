"""The addresses of services, storage and clusters."""

import hashlib
import re
from contextlib import suppress
from urllib.parse import urlsplit

ADDRESS_IN_WORDS = "an address that starts with https:// or http://, with no user name or password in it"
PLACE_IN_WORDS = "the path of a file, or a storage URL with no password in it"
CLUSTER_IN_WORDS = '"local", "none", or the address of a Dask scheduler, such as "tcp://scheduler:8786"'


def is_address(value: object) -> bool:
    with suppress(ValueError):
        if isinstance(value, str) and re.fullmatch(r"(?i)https?://\S+", value):
            parts = urlsplit(value)
            return bool(parts.hostname) and parts.port != 0 and "@" not in parts.netloc
    return False


def is_place(value: object) -> bool:
    """A path, or a URL with no password in it."""
    return isinstance(value, str) and bool(value.strip()) and not re.search(r"://[^/]*:.*@", value)


def is_cluster(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"local|none|(\w+://)?[^\s@/]+:\d+", value))


def shown_address(text: str) -> str:
    """Without the parts that may hold a secret. Text with no address in it stays as it is."""
    return re.sub(r"[?#].*", "", re.sub(r"(?i)(https?://).*@|(://)[^/]*:.*@", r"\1\2", text)) if "://" in text else text


def marked_address(url: str) -> str:
    """A query may choose the model, so a short hash stands for it."""
    query = urlsplit(url).query
    return shown_address(url) + f"?{hashlib.sha256(query.encode()).hexdigest()[:8]}" * bool(query)
