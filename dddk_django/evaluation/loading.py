"""Finds case files and validates them, before any model is called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dddk_django.agents.task import TaskAgent
from dddk_django.errors import DddkError
from dddk_django.evaluation.schema import EvaluationCase
from dddk_django.evaluation.yaml_format import load_documents
from dddk_django.runs.agent_registry import get_configured_agents
from dddk_django.web_agent.agent import WebAgent

SUFFIXES = (".yaml", ".yml")
_MESSAGES = frozendict(extra_forbidden="unknown key", model_type="must be a mapping of keys")


class CaseError(DddkError):
    """A case is invalid, or names something that does not exist."""


@dataclass(frozen=True, slots=True, eq=False)
class LoadedCase:
    path: Path
    definition: EvaluationCase
    agent_alias: str
    agent: TaskAgent


def load_cases(paths: Sequence[Path]) -> list[LoadedCase]:
    """Return the cases in the files and directories `paths`, or raise all errors as one."""
    cases, errors = [], []
    for path in dict.fromkeys(file for root in paths for file in _find_files(root)):
        try:
            entries = _read_entries(path)
        except CaseError as error:
            errors.append(f"{path}: {error}")
            continue
        names = set()
        for number, entry in enumerate(entries, 1):
            name = entry.get("name") if isinstance(entry, dict) else None
            prefix = f"{path}: case {name if name and isinstance(name, str) else number!r}"
            try:
                cases.append(case := _build_case(path, entry))
                if case.definition.name in names:
                    raise CaseError("name: another case in this file has the same name")
                names.add(case.definition.name)
            except ValidationError as error:
                errors += [f"{prefix}: {_describe_error(item)}" for item in error.errors()]
            except CaseError as error:
                errors.append(f"{prefix}: {error}")
    if errors:
        raise CaseError("\n".join(errors))
    return cases


def _find_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in SUFFIXES]
    if not files:
        raise CaseError(f"{path}: the directory has no .yaml or .yml file.")
    return files


def _read_entries(path: Path) -> list[Any]:
    try:
        documents = load_documents(path.read_bytes())
    except OSError as error:
        raise CaseError(f"{error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line = mark.buffer.splitlines()[mark.line].strip(" \0")[:120]
        raise CaseError(f"line {mark.line + 1}: {error.problem}\n    {line!r}") from None
    except yaml.reader.ReaderError as error:
        raise CaseError(f"{error.reason} at offset {error.position}. Save it as UTF-8.") from None
    if not (
        entries := [*(item if isinstance(item, list) else [item]) for item in documents if item]
    ):
        raise CaseError("the file has no case.")
    return entries


def _describe_error(error: Any) -> str:
    location = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"]
    )
    message = _MESSAGES.get(error["type"], error["msg"].removeprefix("Value error, "))
    if isinstance(error["input"], str) and error["type"] != "extra_forbidden":
        message += f" (got {error['input'][:80]!r})"
    return f"{location[1:]}: {message}" if location else message


def _build_case(path: Path, entry: Any) -> LoadedCase:
    definition, agents = EvaluationCase.model_validate(entry), get_configured_agents()
    agent = agents.get(alias := definition.agent or next(iter(agents), ""))
    if agent is None:
        raise CaseError(f'agent: DDDK["AGENTS"] has no {alias!r}. It has: {", ".join(agents)}')
    if not isinstance(agent, TaskAgent) or isinstance(agent, WebAgent):
        raise CaseError(f"agent: {alias!r} is a {type(agent).__name__}, which needs a browser")
    if not agent.has_dynamic_tools:  # A misspelled name in `no_tools` would always pass.
        known_names = [*agent.tools, "present_surface", "ask_user_choice"]
        for key, name in _iterate_tool_names(definition):
            if name not in known_names:
                message = f"the agent has no tool {name!r}. It has: {', '.join(agent.tools)}"
                raise CaseError(f"{key}: {message}")
    return LoadedCase(path, definition, alias, agent)


def _iterate_tool_names(definition: EvaluationCase) -> Iterator[tuple[str, str]]:
    for number, step in enumerate(definition.steps, 1):
        for key in ("tools", "no_tools"):
            for call in getattr(step.expect, key) or ():
                yield f"steps[{number}].expect.{key}", call.tool
