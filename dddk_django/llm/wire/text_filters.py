"""Incremental filters that make streamed text safe to store and to display."""

from codecs import getincrementaldecoder

from dddk_django.text import make_storable

_REASONING_TAGS = ("<think>", "<thinking>", "<thought>")


def repair_unicode(text: str) -> str:
    """Return `text` with split surrogate pairs joined and unstorable characters replaced."""
    return make_storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


class SurrogateJoiner:
    """Applies `repair_unicode` to a stream, buffering a high surrogate that ends a fragment."""

    def __init__(self) -> None:
        self._decoder = getincrementaldecoder("utf-16-le")("replace")

    def filter_text(self, text: str, final: bool = False) -> str:
        return make_storable(self._decoder.decode(text.encode("utf-16-le", "surrogatepass"), final))


class ReasoningFilter:
    """Removes leading <think> blocks, buffering text that could be the prefix of a tag."""

    def __init__(self) -> None:
        self._surrogate_joiner = SurrogateJoiner()
        self._has_reply_started = self._has_reasoning = False
        self._closing_tag = self._buffer = ""
        self._leading_whitespace: list[str] = []

    def filter_text(self, text: str, final: bool = False) -> str:
        text = self._surrogate_joiner.filter_text(text, final)
        if self._has_reply_started:
            return text
        text, self._buffer = self._buffer + text, ""
        while True:
            if self._closing_tag:
                _, closing_tag, remainder = text.partition(self._closing_tag)
                if not closing_tag:
                    self._buffer = text[-len(self._closing_tag) :]
                    return ""
                text, self._closing_tag = remainder, ""
            stripped = text.lstrip()
            if not self._has_reasoning:
                self._leading_whitespace.append(text[: len(text) - len(stripped)])
            tag = next((tag for tag in _REASONING_TAGS if stripped.startswith(tag)), None)
            if tag is None:
                break
            text, self._closing_tag = stripped[len(tag) :], f"</{tag[1:]}"
            self._has_reasoning, self._leading_whitespace = True, []
        if not stripped or (not final and any(tag.startswith(stripped) for tag in _REASONING_TAGS)):
            self._buffer = stripped
            return ""
        self._has_reply_started = True
        return "".join(self._leading_whitespace) + stripped
