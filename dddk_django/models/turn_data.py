"""The schema of `Turn.data` for each kind of turn. An alias is the key that is stored.

Unknown kinds and keys are accepted, because a later release may have written them.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class TurnData(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class PageEffect(TurnData):
    """The browser imports the script `module` and passes `detail` to it."""

    module: str
    detail: dict[str, Any]


class AttachmentData(TurnData):
    """A copy of an `Attachment`'s fields, so that rendering a turn needs no query."""

    id: str
    name: str
    content_type: str
    size: int
    width: int = 0
    height: int = 0
    model_length: int = 0
    """The file's cost in a request, in characters. It is zero if the model gets only the name."""


class MessageData(TurnData):
    attachments: tuple[AttachmentData, ...] = ()


class UserData(MessageData):
    """`Turn.text` is the visitor's message."""

    queued_turn: int | None = Field(None, alias="queued")
    """The number of the QUEUED turn that this turn repeats."""


class QueuedData(MessageData):
    """`Turn.text` is a message sent during a run. A USER turn repeats it when the run ends."""

    tab: str = ""


class ToolCallData(TurnData):
    id: str
    name: str
    arguments: str
    echo: dict[str, Any] = Field(default_factory=dict)


class WebStepData(TurnData):
    """One `agent_turn` call of a WebAgent, stored with the first of its action groups."""

    call: ToolCallData
    echo: dict[str, Any]
    page_id: str = Field(alias="page")
    remaining_groups: list[Any] = Field(alias="later")
    finishes_task: bool = Field(alias="finish")
    notes: list[str]


class SupplementData(TurnData):
    """The model reads `text` after the message that precedes the reply which stores it."""

    source: str
    text: str
    payload: Any = None
    """JSON for the use of `source`. The model does not read it."""


class CitationData(TurnData):
    number: int
    title: str
    url: str


class AssistantData(TurnData):
    """`Turn.text` is the reply, in Markdown."""

    calls: tuple[ToolCallData, ...] = ()
    nonce: str = ""
    """Part of each call's `AgentContext.call_id`."""
    echo: dict[str, Any] = Field(default_factory=dict)
    """Provider data to send back in later requests."""
    links: tuple[str, ...] = ()
    """The off-site URLs in the reply that may be links."""
    citations: tuple[CitationData, ...] = ()
    raw_text: str = Field("", alias="raw")
    """The reply as the model wrote it, if its citation markers were replaced."""
    is_partial: bool = Field(False, alias="partial")
    parent_call_id: str | None = Field(None, alias="under")
    """For a delegate's reply, the id of the call that delegated."""
    resumed_call_ids: tuple[str, ...] = Field((), alias="resumes")
    """The interrupted delegating calls that this reply's only call repeats."""
    usage: dict[str, Any] | None = Field(None, alias="llm")
    """The payload of the `agent_llm_call` event, with `first_token_ms`."""
    command_title: str | None = Field(None, alias="command")
    """Set if the visitor made the call, from the palette in `tab`."""
    tab: str = ""
    web_step: WebStepData | None = Field(None, alias="turn")
    is_continuation: bool = Field(False, alias="sequel")
    """True for a later action group of the preceding `web_step`."""
    supplements: tuple[SupplementData, ...] = ()
    effect: PageEffect | None = None


class ToolResultData(TurnData):
    """`Turn.text` is the result that the model reads."""

    call_id: str = Field(alias="call")
    name: str = ""
    ok: bool = False
    duration_ms: int | None = Field(None, alias="ms")
    label: str | None = None
    """The progress label. None if the call is hidden from the visitor."""
    effect: PageEffect | None = None


class StartedData(TurnData):
    """An approved tool or a form's handler is about to run, and must not run again."""

    call_id: str = Field(alias="call")
    form_answer_turn: int | None = Field(None, alias="form")
    """For a form's handler, the number of the ANSWER turn with the submitted values."""


class QuestionData(TurnData):
    """The keys that WAIT and SURFACE turns share. `Turn.text` is the question."""

    type: str
    placement: str = "inline"
    html: str = ""
    id_prefix: str = Field("", alias="prefix")
    surface: dict[str, Any] | None = None
    options: list[dict[str, Any]] = Field(default_factory=list)
    """The `value` and `label` of each option."""
    is_interactive: bool = Field(False, alias="interactive")
    call_id: str | None = Field(None, alias="call")
    """The tool call that created the question."""
    has_inputs: bool = Field(False, alias="inputs")
    language: str = ""
    """The language of `html`, if it shows model instances."""
    time_zone: str = ""
    revised_turn: int | None = Field(None, alias="revises")
    """The number of the open question whose HTML this turn replaces."""
    is_refusal: bool = Field(False, alias="refusal")
    """True for a revision that refused a pick."""
    effect: PageEffect | None = None


class SurfaceData(QuestionData):
    """A surface that no run waits for."""


class WaitData(QuestionData):
    """A question that suspends a run."""

    tool_name: str = Field("", alias="tool")
    tool_names: list[str] | None = Field(None, alias="tools")
    """The tools that the run had, and resumes with."""
    delegation_path: tuple[str, ...] = Field((), alias="through")
    """The names of the delegating tools, outermost first, that lead to `tool_name`."""
    raw_arguments: str = Field("", alias="frozen")
    """The JSON text that the tool is called with after an approval."""
    tab: str | None = None
    answer_type: str | None = Field(None, alias="read_as")
    """The wait type that validates the answer, if it is not `type`."""
    model_note: str = Field("", alias="note")
    """What the model must know about the question, if it did not write the question itself."""


class ApprovalWaitData(WaitData):
    arguments: dict[str, Any] = Field(default_factory=dict)
    origin: str | None = None
    """The module and name of the tool's handler."""


class StaffApprovalWaitData(ApprovalWaitData):
    """A call that staff decide. `StaffApproval` has its state, and no ANSWER turn ends it."""

    idempotency_key: str = Field("", alias="key")
    """The call's `AgentContext.call_id`."""
    is_present: bool = Field(True, alias="present")
    summary: str = ""
    """A form's values, as the visitor saw them."""
    description: str = ""
    """The title and the arguments in one short line."""


class PageWaitData(WaitData):
    """An action for the browser tab `tab` to perform."""


class AnswerData(MessageData):
    """`Turn.text` is the label of the chosen option, followed by the submitted values."""

    question_turn: int = Field(alias="turn")
    """The number of the WAIT or SURFACE turn that this turn ends."""
    type: str = ""
    value: Any = None
    cancelled: bool = False
    via: str = ""
    end_reason: Literal["expired", "closed"] | None = Field(None, alias="ended")
    """Set if nobody answered."""
    inputs: dict[str, Any] | None = Field(None, alias="data")
    html: str = ""
    """A form as it was submitted."""
    masked_text: str = Field("", alias="masked")
    """`Turn.text` without the values of secret fields, if the form has any."""
    answers_surface: bool = Field(False, alias="pushed")
    """True if the visitor answered a SURFACE turn."""
    starts_run: bool = Field(False, alias="prompt")
    page_changed: bool = False


class StaffDecisionData(TurnData):
    """The visitor sees only `description`."""

    wait_turn: int = Field(alias="turn")
    tool_name: str = Field(alias="tool")
    description: str
    result: str
    """The tool's result, or the reason for declining."""


class NoticeData(TurnData):
    """For an escalation, `Turn.text` is the reason, which only staff read."""

    code: str
    """A `Notice` value."""
    decision: StaffDecisionData | None = None
    """Set for the outcome of a staff approval. `Turn.text` is then the reason for declining."""
    effect: PageEffect | None = None
    staff_name: str = Field("", alias="name")
    is_for_guest: bool = Field(False, alias="guest")
    """True if the visitor is offered to leave an email address."""


class StaffData(MessageData):
    """`Turn.text` is the message, in plain text."""

    staff_name: str = Field("", alias="name")
    user_id: str = Field("", alias="user")


class FeedbackData(TurnData):
    rated_turn: int = Field(alias="turn")
    is_positive: bool = Field(alias="up")


class CompactionData(TurnData):
    """How requests shorten the log, until the next compaction. Each `_before` is a turn number."""

    first_turn: int = 1
    """The first turn that is sent."""
    summary: str = ""
    summarized_before: int = 1
    excerpt: str = ""
    """Part of the dropped messages that `summary` does not cover."""
    open_questions: dict[str, str] = {}
    """A description of each form or surface that outlasts its turn, by turn number."""
    results_before: int = 0
    """Earlier results and supplements are sent as stubs."""
    has_stubs: bool = False
    silent_steps_before: int = 0
    """Earlier tool calls are dropped, unless they have text or a visitor's answer."""
    steps_before: int = 0
    """All earlier tool calls are dropped."""
    files_before: int = 0
    """Of earlier attachments, only the names are sent."""
    clipped_before: int = 0
    """Earlier turns are cut to `result_length` and `message_length`, unless those are zero."""
    result_length: int = 0
    message_length: int = 0
    overflow_limits: dict[str, int] = {}
    """The length of history to send to each model that has refused a longer one."""
    usage: dict[str, Any] | None = None
    """Set if this turn stores the outcome of a summary call. As in `AssistantData`."""
    has_failed: bool = False


_CLASSES_BY_KIND: frozendict[str, type[TurnData]] = frozendict(
    user=UserData,
    queued=QueuedData,
    assistant=AssistantData,
    tool=ToolResultData,
    started=StartedData,
    surface=SurfaceData,
    answer=AnswerData,
    notice=NoticeData,
    staff=StaffData,
    feedback=FeedbackData,
    compaction=CompactionData,
    supplement=SupplementData,  # Only in memory: a stored one is part of an ASSISTANT turn.
)
_CLASSES_BY_WAIT_TYPE: frozendict[str, type[WaitData]] = frozendict(
    approval=ApprovalWaitData, staff_approval=StaffApprovalWaitData, page=PageWaitData
)


def parse_wait_data(data: dict[str, Any]) -> WaitData:
    return _CLASSES_BY_WAIT_TYPE.get(data["type"], WaitData).model_validate(data)


def parse_turn_data(kind: str, data: dict[str, Any]) -> TurnData:
    """Return `data` as the class for the turn's `kind` and, for a wait, its type."""
    if kind == "wait":
        return parse_wait_data(data)
    return _CLASSES_BY_KIND.get(kind, TurnData).model_validate(data)
