"""Checks of the DDDK setting and of the objects that it names."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args

from django.contrib.auth.models import AnonymousUser
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from pydantic import ValidationError

from dddk_django.checks.aliases import check_alias
from dddk_django.checks.model_names import check_permissions, check_piece_lookup
from dddk_django.conf import Config, ConfigSection
from dddk_django.errors import SurfaceError
from dddk_django.inline_agent.agent import InlineAgent
from dddk_django.llm import Provider, provider_for
from dddk_django.pieces import BUILT_IN_KINDS, PieceCatalog, get_catalog
from dddk_django.runs.agent_registry import load_agent
from dddk_django.sitemap import Sitemap

type Messages = Iterator[CheckMessage]
EXAMPLE_MODEL = '{"MODEL": "<the name your provider gives it>"}'


def _format_setting(*keys: object) -> str:
    return "DDDK" + "".join(f'["{key}"]' for key in keys)


def _find_closest_name(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    names_by_casefold = {item.casefold(): item for item in names}
    matches = get_close_matches(name.casefold(), names_by_casefold, n=1, cutoff=cutoff)
    return names_by_casefold[matches[0]] if matches else None


def _get_section_keys(path: tuple[object, ...]) -> list[str]:
    section: Any = Config
    for key in path:
        if field := section.model_fields.get(str(key).lower()):
            types = (field.annotation, *get_args(field.annotation))
            section = next(t for t in types if isinstance(t, type) and issubclass(t, ConfigSection))
    return [name.upper() for name in section.model_fields]


def describe_invalid_settings(error: ValidationError) -> Messages:
    for problem in error.errors():
        path, reason, hint = problem["loc"], "is not valid", f"{problem['msg']}."
        if problem["type"] == "extra_forbidden":
            keys = _get_section_keys(path[:-1])
            reason, hint = "is not a setting", f"Remove it. Known: {', '.join(keys)}."
            if suggestion := _find_closest_name(str(path[-1]), keys):
                hint = f"Rename it to {suggestion}."
            elif path[:1] == ("LLM",) and len(path) == 3:
                hint += " Options for the model go in OPTIONS."
        elif path[:1] == ("LLM",) and len(path) == 2:
            hint = f'Models are listed by alias: "LLM": {{"default": {EXAMPLE_MODEL}}}.'
        yield Error(f"{_format_setting(*path)} {reason}.", hint, id="dddk_django.E001")


def build_path_error(setting: str, path: object, error: Exception, expected: str) -> Error:
    return Error(
        f"{setting} is {path!r}, which cannot be used: {error}",
        f"Give the dotted path of {expected}, and make sure that its module can be imported.",
        id="dddk_django.E002",
    )


def check_models(config: Config) -> Messages:
    if not (config.llm or config.agents):
        yield Warning(
            "No model and no agent is configured.",
            f'Add DDDK = {{"LLM": {{"default": {EXAMPLE_MODEL}}}, "AGENTS": {{...}}}}.',
            id="dddk_django.W001",
        )
    for alias, llm_config in config.llm.items():
        setting = _format_setting("LLM", alias)
        if not (llm_config.model or llm_config.backend):
            hint = f"Write {EXAMPLE_MODEL}. There is no default, because providers retire models."
            yield Error(f"{setting} names no model.", hint, id="dddk_django.E003")
            continue
        try:
            provider = provider_for(alias)
            if not isinstance(provider, Provider):
                raise TypeError("it is not a Provider")
        except ImproperlyConfigured as error:
            yield Error(f"{setting} cannot be used.", str(error), id="dddk_django.E003")
        except (ImportError, TypeError) as error:
            expected = "a Provider subclass that takes this alias's keys and OPTIONS"
            yield build_path_error(f'{setting}["BACKEND"]', llm_config.backend, error, expected)
        else:
            for message, hint in provider.problems():
                yield Warning(f"{setting}: {message}", hint, id="dddk_django.W002")
            yield from check_alias(config, alias, setting)


def check_pieces(config: Config) -> Messages:
    for name, path in config.pieces.items():
        setting = _format_setting("PIECES", name)
        try:
            PieceCatalog({name: (piece := import_string(path))})
        except (ImportError, ImproperlyConfigured) as error:
            yield build_path_error(setting, path, error, "a Piece or ModelPiece subclass")
        else:
            yield from check_piece_lookup(setting, piece)
        suggestion = _find_closest_name(name, BUILT_IN_KINDS, cutoff=0.85)
        if suggestion and name not in BUILT_IN_KINDS:
            yield Warning(
                f"{setting} adds a kind, so the model can still use the built-in {suggestion}.",
                f"To replace that one, rename the key to {suggestion!r}.",
                id="dddk_django.W003",
            )


def check_agents(config: Config, *, is_catalog_valid: bool) -> Messages:
    can_chat: dict[str, bool] = {}
    for alias, path in config.agents.items():
        setting = _format_setting("AGENTS", alias)
        try:
            agent = load_agent(alias, path)
        except (ImportError, ImproperlyConfigured) as error:
            yield build_path_error(setting, path, error, "an agent that is built without session=")
            continue
        can_chat[alias] = not isinstance(agent, InlineAgent)
        if isinstance(agent.llm, str) and agent.llm not in config.llm:
            yield Error(
                f"{setting} uses the model alias {agent.llm!r}, which is not configured.",
                f'Add "{agent.llm}": {EXAMPLE_MODEL} to DDDK["LLM"].',
                id="dddk_django.E003",
            )
        yield from check_permissions(setting, agent)
        try:
            if is_catalog_valid:
                get_catalog().only(getattr(agent, "pieces", None))
        except SurfaceError as error:
            hint = 'Correct the name in pieces=, or add the kind to DDDK["PIECES"].'
            yield Error(f"{setting}: {error}", hint, id="dddk_django.E004")
        yield from _check_sitemaps(setting, agent)
    chat_alias = next(filter(can_chat.get, can_chat), None)
    if chat_alias and (first := next(iter(can_chat))) != chat_alias:
        yield Warning(
            f"{_format_setting('AGENTS', first)} is the widget's default because it is listed"
            " first, but it is an InlineAgent and cannot chat.",
            f"List {chat_alias!r} first.",
            id="dddk_django.W006",
        )
    yield from _check_palette(config)


def _check_sitemaps(setting: str, agent: object) -> Messages:
    """Check the sitemap of `agent`, and of each WebAgent that it delegates to."""
    delegates = [getattr(tool, "delegate", None) for tool in getattr(agent, "tools", {}).values()]
    for item in (agent, *delegates):
        if isinstance(sitemap := getattr(item, "sitemap", None), dict):
            try:
                Sitemap(sitemap, AnonymousUser())
            except ImproperlyConfigured as error:
                message = f"A sitemap of {setting} is not valid."
                yield Error(message, str(error), id="dddk_django.E001")


def _check_palette(config: Config) -> Messages:
    setting, sitemap = _format_setting("PALETTE", "SITEMAP"), config.palette.sitemap
    try:
        if isinstance(sitemap, str):
            import_string(sitemap)
        else:
            Sitemap(dict.fromkeys(sitemap or (), ""), AnonymousUser())
    except ImportError as error:
        yield build_path_error(setting, sitemap, error, "a function of the context")
    except ImproperlyConfigured as error:
        yield Error(f"{setting} is not valid.", str(error), id="dddk_django.E001")
