"""Finds the dialect that a server accepts, by retrying one request after each rejection."""

from collections.abc import Callable

from dddk_django.llm.base import Usage
from dddk_django.llm.wire.codec import ApiCodec
from dddk_django.llm.wire.dialect import Dialect
from dddk_django.llm.wire.rejections import RequestRejected, parse_overflow, suggest_dialects

MAX_ATTEMPTS = 8
MAX_MALFORMED_CALL_RETRIES = 2
type Encoder = Callable[[Dialect], tuple[ApiCodec, bytes]]


class Negotiation:
    """`codec` and `content` are the current attempt. `fixed_flags` of `dialect` never change."""

    def __init__(self, encode: Encoder, dialect: Dialect, fixed_flags: Dialect) -> None:
        self._encode_request, self._fixed_flags = encode, fixed_flags
        self.codec, self.content = encode(dialect)
        self._rejected_contents: list[bytes] = []
        self._previous_failure: tuple[str, Dialect] | None = None
        self._discarded_usage: Usage | None = None

    def get_usage(self) -> Usage | None:
        """Return the usage that the server reported for all attempts."""
        usage, discarded = self.codec.usage, self._discarded_usage
        return usage + discarded if usage and discarded else usage or discarded

    def prepare_retry(self, rejection: RequestRejected) -> bool:
        """Start another attempt and return True, unless none could succeed."""
        self._rejected_contents.append(self.content)
        if self.codec.has_emitted_output or len(self._rejected_contents) == MAX_ATTEMPTS:
            return False
        # A byte limit is reached by files, which a shorter history does not remove.
        if parse_overflow(rejection) and "request_too_large" not in str(rejection):
            return False
        dialect = self.codec.dialect
        if self._previous_failure and self._previous_failure[0] == str(rejection):
            dialect = self._previous_failure[1]  # The last change had no effect, so it is undone.
        self._previous_failure = str(rejection), dialect
        for candidate in suggest_dialects(rejection, dialect):
            if not (candidate ^ dialect) & self._fixed_flags:
                codec, content = self._encode_request(candidate)
                if content not in self._rejected_contents:
                    return self._start_attempt(codec, content)
        # Groq rejects a reply that has a malformed call. Another sample is usually valid.
        can_resample = self._rejected_contents.count(self.content) <= MAX_MALFORMED_CALL_RETRIES
        if "tool_use_failed" in str(rejection) and can_resample:
            return self._start_attempt(*self._encode_request(self.codec.dialect))
        return False

    def _start_attempt(self, codec: ApiCodec, content: bytes) -> bool:
        self._discarded_usage = self.get_usage()
        self.codec, self.content = codec, content
        return True
