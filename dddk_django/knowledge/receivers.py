"""Enqueues an index update when a transaction that saved or deleted a source's row commits."""

import logging
import threading
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import batched, product
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.tasks.backends.immediate import ImmediateBackend

from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.knowledge.background import row_worker
from dddk_django.knowledge.base import get_index_spec
from dddk_django.sites.tenants import get_schema_name
lazy from dddk_django.knowledge.tasks import index_rows

logger = logging.getLogger("dddk_django")
SAVE_WAIT_SECONDS = 1.0
"""With the immediate backend, the longest that a save waits for its row to be searchable."""
ROWS_PER_TASK = 500


class _PendingRows(threading.local):
    def __init__(self) -> None:
        self.ids = defaultdict[tuple[str, str, type[Model]], set[str]](set)


_pending = _PendingRows()


class _WatchedModels:
    def __init__(self) -> None:
        self.sources_by_model: dict[type[Model], list[tuple[str, str]]] = {}
        self._unresolved = [
            (alias, name, source)
            for alias in get_config().knowledge
            for name, source in get_index_spec(alias).sources.items()
        ]
        self.resolve_models(can_call_host=False)

    def resolve_models(self, *, can_call_host: bool) -> None:
        """Host code may query, so the models that only it can name are unknown at startup."""
        unresolved, self._unresolved = self._unresolved, []
        for alias, name, source in unresolved:
            try:
                model = source.get_model(can_call_host=can_call_host)
            except Exception:
                logger.exception("Saved rows will not update the source %s of %r.", name, alias)
                continue
            if model is None and not can_call_host:
                self._unresolved.append((alias, name, source))
            for sender in apps.get_models() if model else ():
                if model and _shares_rows(sender, model):
                    self.sources_by_model.setdefault(sender, []).append((alias, name))
                    # For one sender only, because a receiver disables Django's fast deletion.
                    post_delete.connect(_on_row_changed, sender)
                    for field in filter(lambda item: item.many_to_many, sender._meta.get_fields()):
                        relation: Any = field if field.auto_created else field.remote_field
                        m2m_changed.connect(_on_relation_changed, relation.through)

    @property
    def is_resolved(self) -> bool:
        return not self._unresolved


def _shares_rows(first: type[Model], second: type[Model]) -> bool:
    """Return True for one model, its proxies, and its parents and children in other tables."""
    tables: list[Any] = [model._meta.concrete_model for model in (first, second)]
    return issubclass(tables[0], tables[1]) or issubclass(tables[1], tables[0])


@cache_until_setting_changed
def get_watched_models() -> _WatchedModels:
    return _WatchedModels()


def connect_receivers(*, is_startup: bool) -> None:
    post_save.connect(_on_row_changed)
    if is_startup:
        with suppress(Exception):  # A system check reports the invalid setting.
            get_watched_models()


def disconnect_receivers() -> None:
    post_save.disconnect(_on_row_changed)
    for model in apps.get_models(include_auto_created=True):
        m2m_changed.disconnect(_on_relation_changed, model)
        post_delete.disconnect(_on_row_changed, model)


def _on_relation_changed(
    instance: Model, action: str, model: type[Model], pk_set: Any, using: str, **kwargs: Any
) -> None:
    """A queryset may select rows by a many-to-many field, such as `sites`."""
    if action.startswith("post_"):
        _schedule_update(type(instance), [instance.pk], using)
        _schedule_update(model, pk_set or (), using)


def _on_row_changed(sender: type[Model], instance: Model, using: str, **kwargs: Any) -> None:
    _schedule_update(sender, [instance.pk], using)


def _schedule_update(model: type[Model], ids: Any, database: str) -> None:
    if model._meta.apps is not apps or not ids:  # A migration's models have their own registry.
        return
    try:
        watched = get_watched_models()
    except Exception:
        return  # A system check reports the invalid setting.
    if model in watched.sources_by_model or not watched.is_resolved:
        schema_name = get_schema_name()
        pending_ids = _pending.ids[database, schema_name, model]
        pending_ids.update(map(str, ids))
        transaction.on_commit(
            lambda: _enqueue_tasks(model, pending_ids, schema_name), database, robust=True
        )


def _enqueue_tasks(model: type[Model], pending_ids: set[str], schema_name: str) -> None:
    """A commit's first callback takes all its rows. Indexing a rolled-back row changes nothing."""
    batches = [*map(list, batched(pending_ids, ROWS_PER_TASK, strict=False))]
    pending_ids.clear()
    (watched := get_watched_models()).resolve_models(can_call_host=True)
    for (alias, name), item_ids in product(watched.sources_by_model.get(model, ()), batches):
        is_worker = not isinstance(index_rows.get_backend(), ImmediateBackend)
        enqueue = partial(index_rows.enqueue, alias, name, item_ids, schema_name, is_worker)
        enqueue() if is_worker else row_worker.run_job(enqueue, SAVE_WAIT_SECONDS)
