"""The chat frames that a client may send."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

type TurnNumber = Annotated[int, Field(ge=1, lt=2**31)]
type Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class ClientFrame(BaseModel):
    """With an `id`, the server replies {"ack": id} once it is stored, or {"refused": ...}."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    id: Token | None = None
    url: str = ""  # The visitor's current page.
    title: str = ""  # The title of that page.
    tab: Token | None = None  # Identifies a browser tab across page loads.
    conversation: int | None = None  # If set, the frame is refused in any other session.


class SayFrame(ClientFrame):
    type: Literal["say"]
    id: Token  # The idempotency key: a message that is resent is stored once.
    text: str
    attachments: list[str] = []  # The handles that the upload view returned.


class AnswerFrame(ClientFrame):
    type: Literal["answer"]
    session: int
    turn: TurnNumber
    value: str | None = None
    cancelled: bool = False
    fields: dict[str, list[str]] = {}  # The surface's form data.


class StopFrame(ClientFrame):
    type: Literal["stop"]


class RetryFrame(ClientFrame):
    type: Literal["retry"]


class NewFrame(ClientFrame):
    type: Literal["new"]
    session: int | None = None  # If set, no other session is left, which makes a resend safe.


class OlderFrame(ClientFrame):
    type: Literal["older"]
    before: TurnNumber


class FeedbackFrame(ClientFrame):
    type: Literal["feedback"]
    session: int
    turn: TurnNumber
    up: bool


class PingFrame(ClientFrame):
    """A client sends one every 25 seconds, and after each 64,000 characters that it receives."""

    type: Literal["ping"]
    received: int = 0  # The number of messages received. Each fragment of a frame is one.
