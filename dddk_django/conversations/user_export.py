"""`export_user_data`, which follows the package's foreign keys and so covers every model."""

from collections import deque
from collections.abc import Iterator
from itertools import batched
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import models
from pydantic_core import to_jsonable_python

from dddk_django.errors import DddkError
from dddk_django.models import AgentSession, StaffApproval, Turn
from dddk_django.models.routing import cascade_if_shared
from dddk_django.sites.resolution import get_tenant_sites
from dddk_django.sites.tenants import has_tenant_users

type Row = dict[str, Any]

BATCH_SIZE = 500
# Locks, credentials, storage locations and the search index, which add nothing about a person.
OMITTED_FIELDS = frozenset(
    {"lease", "claim", "approver_name", "visitor", "encryption_key"}
    | {"storage_alias", "path", "preview_path", "counted_at", "tags", "labels"}
)


def export_user_data(user: Any) -> dict[str, Any]:
    """Return the rows that belong to `user`, on every site, as data that `json.dumps` accepts.

    Each row holds the rows that refer to it. "references" identifies the rows of other people's
    conversations that name `user` as a member of staff.
    """
    if not isinstance(user, get_user_model()) or user.pk is None:
        raise DddkError(f"user must be a saved instance of the user model, not {user!r}.")
    export: Row = {"user": to_jsonable_python(user.pk, fallback=str), "conversations": []}
    references, exporter = [], _Exporter()
    for field in _find_foreign_keys(get_user_model()):
        rows = _restrict_to_tenant(field.model._base_manager.filter(**{field.name: user.pk}))
        if field.remote_field.on_delete is not cascade_if_shared:
            references += _list_references(rows, field.name)
        else:
            export.setdefault(_get_key(field), []).extend(exporter.export_rows(rows))
    if getattr(user, "is_staff", True):  # No index serves this query.
        replies = Turn.objects.filter(kind=Turn.Kind.STAFF, data__user=str(user.pk))
        references += _list_references(_restrict_to_tenant(replies), "author")
        decisions = StaffApproval.objects.filter(approver_id=str(user.pk))
        references += _list_references(_restrict_to_tenant(decisions), "approver")
    return export | {"references": references}


def _find_foreign_keys(target: type[models.Model]) -> Iterator[Any]:
    """Yield the package's foreign keys to `target`, those of `AgentSession` first."""
    package_models = apps.get_app_config("dddk_django").get_models()
    for model in sorted(package_models, key=lambda model: model is not AgentSession):
        for field in model._meta.local_concrete_fields:
            if isinstance(field, models.ForeignKey) and field.related_model is target:
                yield field


def _get_key(field: Any) -> str:
    if field.model is AgentSession:
        return "conversations"
    if not field.remote_field.hidden and field.remote_field.related_name:
        return str(field.remote_field.related_name)
    return f"{field.model._meta.model_name}s"


def _restrict_to_tenant(rows: Any) -> Any:
    """Another tenant's user may have the same id."""
    if not has_tenant_users():
        return rows
    names = {field.name for field in rows.model._meta.fields}
    paths = {"site": "site", "session": "session__site", "case": "case__session__site"}
    path = next(path for name, path in paths.items() if name in names)
    return rows.filter(**{f"{path}__in": [site.name for site in get_tenant_sites()]})


def _list_references(rows: Any, field_name: str) -> list[Row]:
    reference = {"model": rows.model._meta.model_name, "field": field_name}
    return [reference | {"id": pk} for pk in rows.order_by("pk").values_list("pk", flat=True)]


class _Exporter:
    """Exports each row once, under the parent that is nearest to the user."""

    def __init__(self) -> None:
        self._exported: set[tuple[Any, Any]] = set()

    def export_rows(self, queryset: Any) -> list[Row]:
        roots = self._load_rows(queryset)
        levels = deque([(queryset.model, roots)])
        while levels:
            model, parents = levels.popleft()
            for field in _find_foreign_keys(model) if parents else ():
                levels.append((field.model, self._attach_children(parents, field)))
        return list(roots.values())

    def _attach_children(self, parents: dict[Any, Row], field: Any) -> dict[Any, Row]:
        key, children = _get_key(field), dict[Any, Row]()
        for ids in batched(parents, BATCH_SIZE, strict=False):
            queryset = field.model._base_manager.filter(**{f"{field.name}__in": ids})
            children |= self._load_rows(queryset)
        for parent in parents.values():
            parent.setdefault(key, [])
        for child in children.values():
            parents[child[field.attname]][key].append(child)
        return children

    def _load_rows(self, queryset: Any) -> dict[Any, Row]:
        meta, rows = queryset.model._meta, {}
        names = [f.attname for f in meta.concrete_fields if f.name not in OMITTED_FIELDS]
        for values in queryset.order_by("pk").values(*names):
            if (identity := (meta.concrete_model, values[meta.pk.attname])) not in self._exported:
                self._exported.add(identity)
                row = to_jsonable_python(values, bytes_mode="base64", fallback=str)
                rows[row[meta.pk.attname]] = row
        return rows
