"""A tool's parameters: their JSON Schema, and the validation of a call's arguments."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from itertools import islice
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from django.core.exceptions import ImproperlyConfigured
from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json, to_json
lazy from jsonschema.validators import validator_for  # Slow to import, and rarely used.
lazy from referencing import Registry

from dddk_django.context import AgentContext
from dddk_django.errors import ToolError
from dddk_django.text import make_storable

MAX_PROBLEMS = 5
_SERVER_SIDE_NAMES = ("self", "cls", "request", "user")


class InvalidArguments(ToolError):
    def __init__(self, problems: Iterable[tuple[Iterable[object], str]]) -> None:
        problems = islice(problems, MAX_PROBLEMS)
        self.problems = [(list(map(str, path)), message[:300]) for path, message in problems]
        lines = [f"{'.'.join(path) or 'arguments'}: {message}" for path, message in self.problems]
        super().__init__(f"Invalid arguments. {'; '.join(lines)}. Correct them and call again.")


def load_arguments(text: str) -> dict[str, Any]:
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidArguments([((), f"not valid JSON ({error})")]) from None
    if not isinstance(arguments, dict):
        raise InvalidArguments([((), "must be a JSON object")])
    return make_storable(arguments)


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, with a `ForwardRef` for each undefined annotation."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def unwrap_function(function: Callable[..., Any]) -> Any:
    while isinstance(function, partial):
        function = function.func
    return inspect.unwrap(function)


def get_function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "") or getattr(unwrap_function(function), "__name__", "")


def find_context_parameter(function: Callable[..., Any]) -> str | None:
    """Return the name of the parameter that is named `ctx` or annotated as `AgentContext`."""
    for name, parameter in get_signature(function).parameters.items():
        if name == "ctx" or re.search(rf"\b{AgentContext.__name__}\b", str(parameter.annotation)):
            return name
    return None


def call_with_context(
    function: Callable[..., Any], ctx: AgentContext, arguments: Mapping[str, Any]
) -> Any:
    """Call `function` with those of `ctx` and `arguments` that its signature accepts."""
    parameters = get_signature(function).parameters
    if not any(item.kind is item.VAR_KEYWORD for item in parameters.values()):
        arguments = {name: value for name, value in arguments.items() if name in parameters}
    context = find_context_parameter(function)
    return function(**arguments, **({context: ctx} if context else {}))


def find_unfilled_parameters(function: Callable[..., Any], names: Iterable[str]) -> list[str]:
    """Return the required parameters of `function` that are neither the context nor in `names`."""
    available_names = {*names, find_context_parameter(function)}
    return [
        item.name
        for item in get_signature(function).parameters.values()
        if item.default is item.empty
        and item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)
        and item.name not in available_names
    ]


class _UntitledSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class FunctionParameters:
    """Parameters that are derived from a function's signature."""

    def __init__(self, function: Callable[..., Any], descriptions: Mapping[str, str]) -> None:
        tool_name = get_function_name(function)
        parameters = dict(get_signature(function).parameters)
        parameters.pop(find_context_parameter(function) or "", None)
        for keyword in getattr(function, "keywords", ()):  # Bound by a `partial`.
            parameters.pop(keyword, None)
        self._names, annotations = list(parameters), {}
        for parameter in parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise ImproperlyConfigured(
                    f"The tool {tool_name} has the parameter {str(parameter)!r}, which a"
                    " model cannot fill. Use only parameters that can be passed by keyword."
                )
            if parameter.name in _SERVER_SIDE_NAMES and parameter.annotation is parameter.empty:
                raise ImproperlyConfigured(
                    f"The model would choose the {parameter.name!r} of the tool"
                    f" {tool_name}. Take `ctx: AgentContext` and read ctx.user; for a"
                    " method, pass it bound."
                )
            if parameter.annotation is not parameter.empty:
                annotations[parameter.name] = parameter.annotation
        try:
            # Only these are resolved: the others may be defined only under TYPE_CHECKING.
            hints = get_type_hints(
                SimpleNamespace(__annotations__=annotations),
                getattr(unwrap_function(function), "__globals__", {}),
                include_extras=True,
            )
            # By alias, so that a parameter may share its name with an attribute of BaseModel.
            fields: dict[str, Any] = {
                f"field_{name}": (
                    Annotated[hints.get(name, Any), _build_field(name, descriptions.get(name))],
                    ... if parameter.default is parameter.empty else parameter.default,
                )
                for name, parameter in parameters.items()
            }
            config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
            self._model = create_model("Arguments", __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_UntitledSchemaGenerator)
        except (NameError, PydanticUserError) as error:
            raise ImproperlyConfigured(
                f"The parameters of the tool {tool_name} have no JSON form. Annotate them"
                f" with plain types or pydantic models, and take the user from ctx. {error}"
            ) from error
        del self.schema["title"]

    def validate_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            instance = self._model.model_validate_json(to_json(arguments))
        except ValidationError as error:
            raise InvalidArguments((item["loc"], item["msg"]) for item in error.errors()) from None
        return {name: getattr(instance, f"field_{name}") for name in self._names}


def _build_field(name: str, description: str | None) -> Any:
    return Field(alias=name, description=description) if description else Field(alias=name)


class SchemaParameters:
    """Parameters that are given as JSON Schema."""

    def __init__(self, schema: Mapping[str, Any], handler: Callable[..., Any]) -> None:
        self.schema = dict(schema)
        self._signature = get_signature(handler)
        self._context_parameter = find_context_parameter(handler)

    @cached_property
    def _validator(self) -> Any:
        # With an empty registry, a `$ref` in a remote server's schema causes no request.
        return validator_for(self.schema)(self.schema, registry=Registry())

    def validate_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if errors := list(self._validator.iter_errors(arguments)):
            raise InvalidArguments((error.absolute_path, error.message) for error in errors)
        context = {self._context_parameter: None} if self._context_parameter else {}
        try:
            self._signature.bind(**arguments, **context)
        except TypeError as error:
            raise InvalidArguments([((), str(error).rpartition("() ")[2])]) from None
        return arguments
