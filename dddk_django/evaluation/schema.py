"""The schema of a case. Every scalar arrives as a string, which its field converts."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


type Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
type LanguageCode = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
]
type OneOrMore[T] = Annotated[list[T], BeforeValidator(_wrap_in_list)]


class CaseModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ExpectedCall(CaseModel):
    tool: Text
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"tool": value}
        if not isinstance(value, dict) or len(value) != 1:
            raise ValueError("write a tool's name, or `name: {argument: value}`, in each list item")
        ((name, arguments),) = value.items()
        return {"tool": name, "arguments": arguments or {}}


class RecordedResult(CaseModel):
    tool: Text
    arguments: dict[str, Any] = {}
    result: Any = None
    error: Text | None = None
    confirm: bool | None = None
    """Replaces the tool's `confirm`, whose function may depend on rows that have changed."""
    staff_approval: bool | None = None


class Expectations(CaseModel):
    tools: OneOrMore[ExpectedCall] | None = None
    no_tools: OneOrMore[ExpectedCall] = []
    options: OneOrMore[Text] | None = None
    no_options: OneOrMore[Text] = []
    sources: OneOrMore[Text] | None = None
    text: OneOrMore[Text] = []
    no_text: OneOrMore[Text] = []
    pattern: OneOrMore[re.Pattern[str]] = []
    wait: Literal["none", "approval", "staff_approval", "choice", "form"] | None = None
    handover: bool | None = None
    gap: bool | None = None
    rubric: Text | None = None


class CaseStep(CaseModel):
    say: Text | None = None
    pick: Text | None = None
    submit: dict[str, OneOrMore[str]] | None = None
    approve: bool | None = None
    dismiss: bool = False
    ignore_errors: bool = False
    """If True, `submit` continues although the form rejects the values."""
    expect: Expectations = Expectations()
    note: str = ""

    @model_validator(mode="after")
    def check_action_count(self) -> Self:
        is_answer = self.pick is not None or self.submit is not None
        if sum([self.say is not None, is_answer, self.approve is not None, self.dismiss]) != 1:
            raise ValueError("a step has exactly one of say, pick, submit, approve and dismiss")
        return self

    def describe_action(self) -> str:
        name = next(name for name, value in self if value is not None)
        return f"{name}: {getattr(self, name)}"


class EvaluationCase(CaseModel):
    name: Text
    note: str = ""
    agent: Text | None = None
    user: Text | None = None
    user_id: Text | None = None
    site: Text | None = None
    language: LanguageCode | None = None
    page: str = ""
    results: list[RecordedResult] = []
    steps: list[CaseStep] = Field(min_length=1)

    @model_validator(mode="after")
    def check_consistency(self) -> Self:
        if self.user and self.user_id:
            raise ValueError("give user or user_id, not both")
        if self.steps[0].say is None:
            raise ValueError("the first step must be a say")
        return self
