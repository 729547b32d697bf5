"""A server's base URL, and the credentials that may be sent to it."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import ClassVar
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured


class BaseEndpoint:
    default_url: ClassVar[str]
    variable_prefix: ClassVar[str]
    """The prefix of the vendor's environment variables."""
    key_variables: ClassVar[tuple[str, ...]] = ("API_KEY",)
    header_variables: ClassVar[Mapping[str, str]] = frozendict()

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        prefix = self.variable_prefix
        environment_url = os.environ.get(f"{prefix}_BASE_URL", "").strip().rstrip("/")
        base_url = (base_url or "").strip().rstrip("/") or environment_url or self.default_url
        self._url = url = _parse_base_url(base_url, prefix)
        self.base_url = self.build_url()
        self.host = url.netloc.rpartition("@")[2]
        self.address = (url.hostname or "", url.port or (443 if url.scheme == "https" else 80))
        is_vendor_host = f".{url.hostname}".endswith(f".{urlsplit(self.default_url).hostname}")
        self.is_official = url.scheme == "https" and is_vendor_host
        # The variables apply only to the vendor's host and to the base URL among them.
        variables = os.environ if self.is_official or base_url == environment_url else {}
        keys = [api_key, *(variables.get(f"{prefix}_{name}") for name in self.key_variables)]
        # A key read from a file often ends in a newline.
        self.api_key = next(filter(None, keys), "").strip()
        self.environment_headers = {
            header: variables.get(name) for header, name in self.header_variables.items()
        } | parse_headers(variables.get(f"{prefix}_CUSTOM_HEADERS", ""))

    def build_url(self, path: str = "") -> str:
        return self._url._replace(path=f"{self._url.path.rstrip('/')}/{path}").geturl()

    def redact_secrets(self, text: str, extra_secrets: Iterable[object] = ()) -> str:
        """Return `text` without credentials, which servers often quote in error messages."""
        query_values = [value for _, value in parse_qsl(self._url.query)]
        password = self._url.password or ""
        secrets = [self.api_key, password, unquote(password), *query_values, *extra_secrets]
        # The last word, because "Bearer abc" may be quoted as "abc".
        words = {word for secret in secrets for word in str(secret).split()[-1:]}
        for word in sorted(words, key=len, reverse=True):
            # A placeholder key such as "x" must not redact that letter in every word.
            pattern = re.escape(word) if len(word) >= 8 else rf"(?<!\w){re.escape(word)}(?!\w)"
            text = re.sub(pattern, "[hidden]", text)
        return text


def parse_headers(lines: str) -> dict[str, str]:
    pairs = (line.split(":", 1) for line in lines.split("\n") if ":" in line)
    return {name.strip(): value.strip() for name, value in pairs}


def _parse_base_url(base_url: str, variable_prefix: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    raise ImproperlyConfigured(
        f"BASE_URL (or {variable_prefix}_BASE_URL) must be an absolute http:// or https:// URL, "
        'such as "http://localhost:11434/v1".'
    )
