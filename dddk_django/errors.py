"""The package's exceptions."""

lazy from dddk_django.models import Wait


class DddkError(Exception):
    """The base class of the package's exceptions."""


class LLMError(DddkError):
    """The model did not return a complete reply."""


class LLMTimeout(LLMError):
    """The model sent no data for longer than the agent's `llm_timeout`."""


class ContextLengthExceeded(LLMError):
    """The request does not fit the model's context window.

    `limit` is the window and `token_count` is the request's size, in tokens, if they are known.
    """

    def __init__(
        self, message: str = "", limit: int | None = None, token_count: int | None = None
    ) -> None:
        super().__init__(message)
        self.limit, self.token_count = limit, token_count
        self.model_name = ""
        """The model that refused the request, which may be a fallback. The run sets it."""


class InvalidOutput(LLMError):
    """The model's answer, `text`, is not valid for `output_type`, even after one retry."""

    def __init__(self, message: str = "", text: str = "") -> None:
        super().__init__(message)
        self.text = text


class InputRequired(DddkError):
    """The run is waiting for input. Pass `wait` and the answer to `agent.resume()`."""

    def __init__(self, wait: Wait) -> None:
        super().__init__(wait)
        self.wait = wait

    def __str__(self) -> str:
        if self.wait.type == "staff_approval":
            return f"Staff must approve {self.wait.tool}. Call error.wait.approve(staff_user)."
        return f"The agent asks {self.wait.question!r}. Answer with agent.resume(error.wait, ...)."


class SessionBusy(DddkError):
    """Another run, or a member of staff, holds the session."""


class SurfaceError(DddkError):
    """A surface is invalid. The message names the path and the cause, for the model."""


class InvalidAnswer(SurfaceError):
    """An answer is invalid. The message is shown to the visitor.

    `html` is the surface rendered again, if it has field errors or its options have changed.
    """

    def __init__(self, message: str, *, html: str | None = None) -> None:
        super().__init__(message)
        self.html = html


class ToolError(DddkError):
    """Raised by a tool to send the message to the model as the call's error."""


class Refused(DddkError):
    """A visitor's request was refused and changed nothing. The message is shown to the visitor."""


class TokenBudgetExceeded(Refused):
    """The session's owner, or all guests together, used up the daily token budget."""


class AccessRevoked(DddkError):
    """The user signed out, was deactivated or lost access to the agent after authentication."""
