"""OpenTelemetry spans with the `gen_ai` conventions, if the host has set a tracer provider."""

import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, ContextVar
from typing import Any

from pydantic_core import to_json
lazy from opentelemetry import context, trace

from dddk_django.conf import get_config
from dddk_django.text import make_storable

type Attributes = Mapping[str, Any]
_CLIENT_OPERATIONS = ("chat", "embeddings")
_NO_SPAN = nullcontext()
_conversation_id = ContextVar("dddk_conversation_id", default="")


def is_tracing_enabled() -> bool:
    """A host that has set a tracer provider has imported the API, so this never imports it."""
    if "opentelemetry.trace" not in sys.modules:
        return False
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


class GenAiSpan:
    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def set_attributes(self, attributes: Attributes) -> None:
        """Set those of `attributes` that have a value."""
        values = {key: value for key, value in attributes.items() if value not in (None, "")}
        self._span.set_attributes(make_storable(values))

    def set_content(self, key: str, get_value: Callable[[], Any]) -> None:
        """Set `key` to text that visitors, models or tools wrote, only if `TRACE_CONTENT` is on."""
        if get_config().trace_content and self._span.is_recording():
            value = make_storable(get_value())
            self._span.set_attribute(
                key, value if isinstance(value, str) else to_json(value).decode()
            )

    def set_conversation(self, session_id: Any) -> None:
        """Label this span, and the spans that its task starts later."""
        _conversation_id.set(str(session_id or ""))
        self.set_attributes({"gen_ai.conversation.id": _conversation_id.get()})

    def set_error(self, error_type: str) -> None:
        self._span.set_attribute("error.type", error_type)
        self._span.set_status(trace.StatusCode.ERROR)


def start_span(
    operation: str, target: str, expected_errors: tuple[type[Exception], ...] = ()
) -> AbstractContextManager[GenAiSpan | None]:
    """Return a context manager for the current span. Its value is None if tracing is disabled."""
    return _record_span(operation, target, expected_errors) if is_tracing_enabled() else _NO_SPAN


@contextmanager
def _record_span(
    operation: str, target: str, expected_errors: tuple[type[Exception], ...]
) -> Generator[GenAiSpan]:
    with trace.get_tracer("dddk_django").start_as_current_span(
        f"{operation} {target}".strip(),
        kind=trace.SpanKind.CLIENT if operation in _CLIENT_OPERATIONS else trace.SpanKind.INTERNAL,
        attributes={"gen_ai.operation.name": operation},
        # An exception's message may quote the conversation.
        record_exception=False,
        set_status_on_exception=False,
    ) as current_span:
        span = GenAiSpan(current_span)
        span.set_attributes({"gen_ai.conversation.id": _conversation_id.get()})
        try:
            yield span
        except Exception as error:
            if not isinstance(error, expected_errors):
                span.set_error(type(error).__qualname__)
            raise


def copy_trace_context(target: Context) -> None:
    """Make the current span the parent of the spans that start in `target`."""
    if is_tracing_enabled():
        target.run(context.attach, context.get_current())
