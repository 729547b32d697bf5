"""Validates an alias's `OPTIONS`, and splits them into client options and request fields."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from pydantic_core import PydanticSerializationError, to_jsonable_python

SECRET_OPTIONS = ("default_headers", "default_query", "extra_headers", "extra_query")
CLIENT_OPTION_TYPES = frozendict(
    dict.fromkeys((*SECRET_OPTIONS, "extra_body"), dict)
    | {"max_retries": int, "organization": str, "project": str, "timeout": float}
)
MERGED_FIELDS = ("output_config", "prompt_cache_options", "text")
RESERVED_OPTIONS = ("input", "instructions", "messages", "n", "stream", "tools")


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the client options and the request body fields in `options`."""
    client_options: dict[str, Any] = {}
    body: dict[str, Any] = {}
    for name, value in options.items():
        option_type = CLIENT_OPTION_TYPES.get(name)
        if option_type is None:
            body[name] = value
        elif isinstance(value, (int, float) if option_type is float else option_type):
            client_options[name] = value
        elif value is not None:
            raise ImproperlyConfigured(f"Option {name!r} must be of type {option_type.__name__}.")
    body |= client_options.pop("extra_body", {})
    for name, value in body.items():
        if name in RESERVED_OPTIONS:
            raise ImproperlyConfigured(f"The agent sets {name!r}. Remove it from OPTIONS.")
        try:
            body[name] = to_jsonable_python(value)
        except PydanticSerializationError:
            raise ImproperlyConfigured(
                f"Option {name!r} is sent in the request body, so it must be JSON-serializable. "
                f"The client options are: {', '.join(CLIENT_OPTION_TYPES)}."
            ) from None
    return client_options, body


def merge_options(
    defaults: dict[str, Any], options: dict[str, Any], overrides: dict[str, Any]
) -> dict[str, Any]:
    """Return a request body. Later arguments win, and objects such as `text` are merged."""
    body = dict(defaults)
    for name, value in (*options.items(), *overrides.items()):
        is_mergeable = name in MERGED_FIELDS and value and isinstance(body.get(name), dict)
        body[name] = body[name] | value if is_mergeable else value
    return body
