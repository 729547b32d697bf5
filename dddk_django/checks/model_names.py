"""Checks of field and permission names, which would otherwise fail only during a run."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_permission_codename
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import FieldError
from django.db.models import F

from dddk_django.context import AgentContext
from dddk_django.pieces import ModelPiece, Piece
from dddk_django.tools.signature import get_signature

MODEL_BACKEND = "django.contrib.auth.backends.ModelBackend"


def check_piece_lookup(setting: str, piece: type[Piece]) -> Iterator[CheckMessage]:
    if not issubclass(piece, ModelPiece):
        return
    method: Any = piece.get_queryset
    if len(get_signature(method).parameters) != 1 or method.__module__ == Piece.__module__:
        hint = "Define it with @classmethod, as get_queryset(cls, ctx)."
        yield Error(f"{setting} has no usable get_queryset.", hint, id="dddk_django.E008")
        return
    try:
        queryset = method(AgentContext())
    except Exception:
        return  # The queryset needs a user or a session, so its model is unknown here.
    try:
        queryset.annotate(dddk_key=F(piece.get_lookup_field()))
    except FieldError as error:
        hint = f"Name the piece's field after a unique field of the model. {error}"
        message = f"{setting} finds rows by {piece.get_lookup_field()!r}, an unknown field."
        yield Error(message, hint, id="dddk_django.E008")


def _get_model_permissions() -> set[str]:
    return {
        f"{meta.app_label}.{codename}"
        for meta in (model._meta for model in apps.get_models())
        for codename in (
            *(get_permission_codename(action, meta) for action in meta.default_permissions),
            *(codename for codename, _ in meta.permissions),
        )
    }


def check_permissions(setting: str, agent: Any) -> Iterator[CheckMessage]:
    """Report only a likely misspelling, because a migration or backend may define permissions."""
    owners = (agent, *getattr(agent, "tools", {}).values())
    required_names = {owner.permission for owner in owners if getattr(owner, "permission", None)}
    if not required_names or MODEL_BACKEND not in settings.AUTHENTICATION_BACKENDS:
        return
    defined_names = _get_model_permissions()
    for name in sorted(required_names - defined_names):
        if suggestion := get_close_matches(name, defined_names, n=1, cutoff=0.75):
            yield Warning(
                f"{setting} asks for the permission {name!r}, which no model defines.",
                f"Did you mean {suggestion[0]!r}?",
                id="dddk_django.W007",
            )
