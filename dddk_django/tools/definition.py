"""`Tool` and the `@tool` decorator."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import docstring_parser
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dddk_django.context import AgentContext, check_permission_name, has_access
from dddk_django.text import humanize_name
from dddk_django.tools import bound_call, signature
from dddk_django.tools.awaitables import map_result
from dddk_django.tools.bound_call import BoundCall, StaffApprovalOption
from dddk_django.tools.page_events import PageUpdate
from dddk_django.tools.signature import FunctionParameters, SchemaParameters

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

type Handler = Callable[..., Any]
type Confirmation = StrOrPromise | bool | None
type ConfirmOption = Confirmation | Callable[..., Confirmation | Awaitable[Confirmation]]
_VALID_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_LOOKUP_NAME = re.compile(r"(?:look_?up|get|find|list|search|fetch)_(.+)")


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    confirm: ConfirmOption
    staff_approval: StaffApprovalOption
    login_required: bool
    permission: str | None
    label: StrOrPromise | None
    command: bool | StrOrPromise
    event: str | None
    refresh: bool
    read_only: bool


class Tool:
    """A handler function, with the name, description and schema that the model is sent.

    `confirm` requires the visitor's approval of each call: True, the question's text, or a function
    of the handler's arguments that returns the text, or False if that call needs no approval.
    `staff_approval` is the permission of the staff who must approve each call, or such a function
    that returns the permission, or False.
    `label` is shown while the tool runs. `command` lists the tool in the palette: True, or its
    title. After each successful call, the visitor's page dispatches the DOM event that `event`
    names and, if `refresh` is True, fetches its current content. `read_only` declares that the
    handler changes nothing, so calls run concurrently and are not logged beforehand.
    """

    do_not_call_in_templates = True
    shows_progress = True
    delegates_to_agent = False
    requires_browser = False
    """If True, the tool is available only in the widget or with `present=True`."""

    def __init__(
        self,
        *,
        name: str,
        description: str = "",
        parameters: Mapping[str, Any] | FunctionParameters | None = None,
        handler: Handler,
        confirm: ConfirmOption = False,
        staff_approval: StaffApprovalOption = False,
        login_required: bool = False,
        permission: str | None = None,
        label: StrOrPromise | None = None,
        command: bool | StrOrPromise = False,
        event: str | None = None,
        refresh: bool = False,
        read_only: bool = False,
    ) -> None:
        if not _VALID_NAME.fullmatch(name):
            raise ImproperlyConfigured(
                f"A tool's name has 1 to 64 ASCII letters, digits, _ or -, not {name!r}."
                " Pass name= to set a valid name."
            )
        self.name, self.description, self.handler = name, description, handler
        self.confirm, self.login_required, self.permission = confirm, login_required, permission
        self._label, self.command, self.event, self.refresh = label, command, event, refresh
        self.read_only = read_only
        self._context_parameter = signature.find_context_parameter(handler)
        self._parameters = (
            parameters
            if isinstance(parameters, FunctionParameters)
            else SchemaParameters(parameters or {"type": "object", "properties": {}}, handler)
        )
        check_permission_name(permission)
        names = self._parameters.schema.get("properties", ())
        self._check_option_function("confirm", confirm, names)
        self.set_staff_approval(staff_approval, names)

    def set_staff_approval(self, option: StaffApprovalOption, names: Collection[str]) -> None:
        """`names` are the arguments that a function can take."""
        if option is not None and not callable(option):
            bound_call.check_staff_permission(option, self.name)
        self._check_option_function("staff_approval", option, names)
        self.staff_approval = option

    def _check_option_function(self, option: str, value: Any, names: Collection[str]) -> None:
        if callable(value) and (unfilled := signature.find_unfilled_parameters(value, names)):
            raise ImproperlyConfigured(
                f"The {option} function of the tool {self.name} takes {', '.join(unfilled)}. It can"
                f" take ctx and the tool's own parameters: {', '.join(names) or 'it has none'}."
            )

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the handler, so that a decorated function can be tested directly."""
        return self.handler(*args, **kwargs)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self._parameters.schema

    @property
    def command_parameters(self) -> Mapping[str, Any]:
        """The schema of the palette's argument form."""
        return self.parameters

    @property
    def origin(self) -> str:
        """The handler's module and name, which distinguish tools that have the same `name`."""
        handler = signature.unwrap_function(self.handler)
        return f"{handler.__module__}.{getattr(handler, '__qualname__', type(handler).__name__)}"

    @property
    def title(self) -> str:
        return humanize_name(self.name) if isinstance(self.command, bool) else str(self.command)

    @property
    def label(self) -> str:
        if self._label is not None:
            return str(self._label)
        if not isinstance(self.command, bool):
            return self.title
        lookup = _LOOKUP_NAME.fullmatch(self.name)
        if not (get_language() or "en").startswith("en"):  # Function names are in English.
            return _("Looking that up") if lookup else _("Working on it")
        return f"Looking up {lookup[1].replace('_', ' ')}" if lookup else self.title

    def is_accessible_to(self, user: Any) -> bool:
        return has_access(user, login_required=self.login_required, permission=self.permission)

    def parse_arguments(self, arguments: str) -> dict[str, Any]:
        """Return the JSON `arguments` as keyword arguments, or raise `InvalidArguments`."""
        return self._parameters.validate_arguments(signature.load_arguments(arguments))

    def invoke_handler(self, ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
        """Return the handler's result or awaitable, or a `BoundCall` that staff must approve."""
        return self._bind_arguments(ctx, arguments).invoke_or_defer()

    def restore_call(self, ctx: AgentContext, raw_arguments: str) -> BoundCall:
        """Return the call that was stored for staff approval, or raise `InvalidArguments`."""
        return self._bind_arguments(ctx, self.parse_arguments(raw_arguments))

    def _bind_arguments(self, ctx: AgentContext, arguments: Mapping[str, Any]) -> BoundCall:
        def call_handler() -> Any:
            context = {self._context_parameter: ctx} if self._context_parameter else {}
            return self.attach_page_update(self.handler(**arguments, **context), arguments)

        option = self.staff_approval
        permission = bound_call.resolve_staff_permission(option, self.name, ctx, arguments)
        return BoundCall(self, self.title, arguments, permission, call_handler)

    def attach_page_update(self, value: Any, arguments: Mapping[str, Any]) -> Any:
        """Return the handler's return `value`, as a `PageUpdate` if `event` or `refresh` is set."""
        if not (self.event or self.refresh):
            return value
        return map_result(value, partial(PageUpdate, self.event, self.refresh, arguments))

    def evaluate_confirm(self, ctx: AgentContext, arguments: Mapping[str, Any]) -> Any:
        """Return the `Confirmation` of one call, which is an awaitable if `confirm` is async."""
        if not callable(self.confirm):
            return self.confirm
        return signature.call_with_context(self.confirm, ctx, arguments)


@overload
def tool(function: Handler, /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Handler], Tool]: ...
def tool(
    function: Handler | None = None, /, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Handler], Tool]:
    """Return a `Tool` whose schema comes from the signature and docstring of `function`."""
    if function is None:
        return lambda function: tool(function, **options)
    if not callable(function):
        raise ImproperlyConfigured(
            f"tool() takes a function, not {function!r}. To set the tool's name, pass name=."
        )
    source = signature.unwrap_function(function) if isinstance(function, partial) else function
    docstring = docstring_parser.parse(inspect.getdoc(source) or "")
    descriptions = {param.arg_name: param.description or "" for param in docstring.params}
    options.setdefault("name", signature.get_function_name(function))
    options.setdefault("description", (docstring.description or "").strip())
    return Tool(parameters=FunctionParameters(function, descriptions), handler=function, **options)


def as_tool(source: Tool | Handler) -> Tool:
    return source if isinstance(source, Tool) else tool(source)


@dataclass(frozen=True, slots=True)
class ToolHandle:
    """Returned by `register_tool`."""

    remove: Callable[[], None]
