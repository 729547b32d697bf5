"""The tools of a WebAgent. Each page action creates a wait that the visitor's tab answers."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, FiniteFloat

from dddk_django.context import AgentContext
from dddk_django.conversations.questions import Question
from dddk_django.errors import ToolError
from dddk_django.runs.waits.surface import build_open_question
from dddk_django.sitemap import Sitemap
from dddk_django.tools import Tool, tool
from dddk_django.tools.signature import FunctionParameters


def _strip_brackets(value: Any) -> Any:
    return value.strip("[] ") if isinstance(value, str) else value


def _normalize_key(value: Any) -> Any:
    aliases = {"esc": "Escape", "return": "Enter", "": "Space"} | {key.lower(): key for key in KEYS}
    return aliases.get(value.strip().lower(), value) if isinstance(value, str) else value


KEYS = (
    *("Enter", "Space", "Escape", "Tab", "Home", "End", "PageUp", "PageDown"),
    *("ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"),
)
ElementNumber = Annotated[int, Field(ge=0), BeforeValidator(_strip_brackets)]
Key = Annotated[Literal[*KEYS], BeforeValidator(_normalize_key)]  # type: ignore[valid-type]
FieldValue = Annotated[str, Field(max_length=10_000)]
PageText = Annotated[str, Field(max_length=2_000), BeforeValidator(lambda text: text or "")]
Pixels = Annotated[int, BeforeValidator(lambda distance: distance or 0)]
Direction = Literal["up", "down", "left", "right", "top", "bottom"]


def _request_action(name: str, **arguments: Any) -> Question:
    """Return the question for the action `name`. `PageRequestBuilder` adds the target tab."""
    return Question("page", name, {"action": name, **arguments})


def _request_text_action(name: str, element: int | None, text: str) -> Question:
    if element is None and not text.strip():
        raise ToolError(f"{name} needs `element` or `text`.")
    return _request_action(name, element=element, text=text.strip())


def _create_action_tool(function: Callable[..., Question]) -> Tool:
    action = tool(function)
    action.shows_progress, action.requires_browser = False, True
    return action


@_create_action_tool
def click(element: ElementNumber | None = None, text: PageText = "") -> Question:
    """Click an element or, where it has no number, its exact text."""
    return _request_text_action("click", element, text)


@_create_action_tool
def hover(element: ElementNumber | None = None, text: PageText = "") -> Question:
    """Move the pointer over an element or a text, which opens some menus and tooltips."""
    return _request_text_action("hover", element, text)


@_create_action_tool
def drag(
    element: ElementNumber, to: ElementNumber | None = None, x: Pixels = 0, y: Pixels = 0
) -> Question:
    """Drag an element onto the element `to`, or by x and y pixels."""
    if to is None and not (x or y):
        raise ToolError("drag needs `to`, or a distance in `x` or `y`.")
    return _request_action("drag", element=element, to=to, x=x, y=y)


@_create_action_tool
def set_slider(element: ElementNumber, value: FiniteFloat) -> Question:
    """Set a slider or a spin button."""
    return _request_action("set_slider", element=element, value=value)


@_create_action_tool
def select_text(element: ElementNumber | None = None, text: PageText = "") -> Question:
    """Select a text on the page or in an element, or all of that element."""
    return _request_text_action("select_text", element, text)


@_create_action_tool
def read_text(element: ElementNumber, start: Annotated[int, Field(ge=0)] = 0) -> Question:
    """Show the whole text or all options of a field, from the character `start`."""
    return _request_action("read_text", element=element, start=start)


@_create_action_tool
def scroll(direction: Direction, element: ElementNumber | None = None) -> Question:
    """Scroll a scrollable element, or the page."""
    return _request_action("scroll", direction=direction, element=element)


@_create_action_tool
def go_back() -> Question:
    """Return to the previous page."""
    return _request_action("go_back", element=None)


@_create_action_tool
def fill_input(element: ElementNumber, value: FieldValue) -> Question:
    """Replace the text of a field. A date field takes YYYY-MM-DD, and a time field HH:MM."""
    return _request_action("fill_input", element=element, value=value)


@_create_action_tool
def select_option(element: ElementNumber, value: FieldValue | list[FieldValue]) -> Question:
    """Choose an option by its text, or a list of them where a select takes several."""
    return _request_action("select_option", element=element, value=value)


@_create_action_tool
def press_key(key: Key, element: ElementNumber | None = None) -> Question:
    """Press a key in an element, or where you last acted."""
    return _request_action("press_key", key=key, element=element)


@_create_action_tool
def scroll_to(element: ElementNumber) -> Question:
    """Bring an element into view. On a long page, this also lets you read what is around it."""
    return _request_action("scroll_to", element=element)


@_create_action_tool
def highlight(element: ElementNumber) -> Question:
    """Outline an element, to show the visitor where it is."""
    return _request_action("highlight", element=element)


@_create_action_tool
def ask_user(
    ctx: AgentContext, question: Annotated[str, Field(min_length=1, max_length=200)]
) -> Question:
    """Ask the visitor something, and wait for what they write."""
    return build_open_question(question, ctx)


ACTIONS = [
    *(click, fill_input, select_option, press_key, hover, drag, set_slider, select_text),
    *(read_text, scroll, scroll_to, go_back, highlight, ask_user),
]


def _navigate_signature(path: Annotated[str, Field(max_length=2_000)]) -> None: ...


class NavigateTool(Tool):
    """Created for each run, so that it lists only the pages that the visitor can access."""

    name = "navigate"
    shows_progress = False
    requires_browser = True
    _shared_parameters = FunctionParameters(_navigate_signature, {})

    def __init__(self, sitemap: Sitemap) -> None:
        def open_path(ctx: AgentContext, path: str) -> Question:
            return _request_action(self.name, path=sitemap.resolve_path(path, ctx.page_url))

        super().__init__(name=self.name, parameters=self._shared_parameters, handler=open_path)
        self.description = (
            "Open one of these pages. Fill in any <part>; you may add a ?query. Reach other pages"
            f" by their links.\n{sitemap}"
        )


ACTION_NAMES = frozenset({NavigateTool.name, *(action.name for action in ACTIONS)})
