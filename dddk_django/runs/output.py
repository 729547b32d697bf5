"""`output_type=`: the schema of a run's final answer, and its validation."""

import re
from functools import lru_cache
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from dddk_django.errors import DddkError, InvalidOutput

MAX_PROBLEMS = 10
# A model whose server does not enforce the schema often adds a code fence.
_CODE_FENCE = re.compile(r"\s*```\w*+(.*)```\s*", re.DOTALL)


class OutputParser:
    def __init__(self, output_type: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(output_type)
        self.schema = self._adapter.json_schema()

    def parse_answer(self, text: str) -> Any:
        """Return the validated instance, or raise `InvalidOutput`. Validators are host code."""
        fence = _CODE_FENCE.fullmatch(text)
        try:
            return self._adapter.validate_json(fence[1] if fence else text)
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, item['loc'])) or 'reply'}: {item['msg']}"
                for item in error.errors()[:MAX_PROBLEMS]
            ]
            message = f"The reply is not a valid {error.title}. {'; '.join(problems)}."
            raise InvalidOutput(message, text) from error


_get_cached_parser = lru_cache(maxsize=128)(OutputParser)


def get_output_parser(output_type: Any) -> OutputParser:
    try:
        return _get_cached_parser(output_type)
    except (PydanticUserError, TypeError) as error:
        raise DddkError(
            f"output_type= must be a type that has a JSON Schema, such as a pydantic model, not"
            f" {output_type!r}."
        ) from error
