"""What must not reach results, logs or job scripts."""

import re
from collections.abc import Iterator
from typing import Any

HIDDEN = "***"

# Any storage option that is not known to be harmless counts as a secret.
_PUBLIC_OPTIONS = frozenset(
    [
        "anon",
        "account_name",
        "addressing_style",
        "endpoint_url",
        "host",
        "port",
        "profile",
        "project",
        "region_name",
        "requester_pays",
        "signature_version",
        "use_ssl",
        "verify",
    ]
)
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(https?://[^?\s]*)\?\S*")
_ASSIGNMENT = re.compile(
    r"(?i)(\w*(?:key|key_id|pass\w*|pwd|secret\w*|token|auth|credentials?)=)('.*?'|\".*?\"|\S+)"
)


def shown_url(url: str) -> str:
    """A URL without its login and its signed query."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", url))


def public_options(options: dict[str, Any]) -> dict[str, Any]:
    """The storage options that may be written down."""
    public: dict[str, Any] = {}
    for key, value in options.items():
        if isinstance(value, dict):
            if inner := public_options(value):
                public[key] = inner
        elif key in _PUBLIC_OPTIONS:
            public[key] = shown_url(value) if isinstance(value, str) else value
    return public


def secret_values(options: dict[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from secret_values(value)
        elif key not in _PUBLIC_OPTIONS and isinstance(value, str) and len(value) > 3:
            yield value


def scrub(text: str, secrets: tuple[str, ...] = ()) -> str:
    """A message without the known `secrets`, and without logins in URLs."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return shown_url(text)


def scrub_shell(code: str) -> str:
    """Shell code without the values of variables that are named like secrets."""
    return _ASSIGNMENT.sub(rf"\1{HIDDEN}", shown_url(code))
