"""Support for database routers: read replicas, and users that are in another database."""

from typing import TYPE_CHECKING, Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import models, router
from django.db.models.fields.related_descriptors import ForwardManyToOneDescriptor

from dddk_django.sites.tenants import has_tenant_users


class PrimaryQuerySet[M: models.Model](models.QuerySet[M]):
    """Reads from the database for writes, because a replica may lack the latest rows."""

    _db: str | None
    _hints: dict[str, Any]

    @property
    def db(self) -> str:
        # Not `using()`, which would forbid this queryset as a subquery of one on a replica.
        return self._db or router.db_for_write(self.model, **self._hints)


if TYPE_CHECKING:
    from django.db.models import Manager as PrimaryManagerBase
else:
    PrimaryManagerBase = models.Manager.from_queryset(PrimaryQuerySet)


class PrimaryManager[M: models.Model](PrimaryManagerBase[M]):
    """Returns `PrimaryQuerySet`s."""


def is_user_database_shared() -> bool:
    """Return True if users and sessions are in one database and schema, which allows joins."""
    if has_tenant_users():
        return False
    session_model = apps.get_model("dddk_django", "AgentSession")
    return router.db_for_write(session_model) == router.db_for_write(get_user_model())


class _UserDescriptor(ForwardManyToOneDescriptor):  # type: ignore[type-arg]
    def get_queryset(self, **hints: Any) -> Any:
        """Without a router's answer, Django would query the database of the session."""
        return super().get_queryset(**hints).using(router.db_for_write(get_user_model()))

    def __set__(self, instance: models.Model, value: Any) -> None:
        """Skip `allow_relation`, which by default rejects a user from any other alias."""
        if isinstance(value, self.field.related_model):
            setattr(instance, self.field.attname, value.pk)
            self.field.set_cached_value(instance, value)
        else:
            super().__set__(instance, value)


class UserForeignKey(models.ForeignKey):
    """A foreign key to the user model. It is a constraint only within one database."""

    forward_related_accessor_class = _UserDescriptor

    @property
    def db_constraint(self) -> bool:
        return is_user_database_shared()

    @db_constraint.setter
    def db_constraint(self, value: bool) -> None:
        """Ignore the value that `ForeignKey.__init__` assigns."""

    def get_internal_type(self) -> str:
        return "ForeignKey"  # MySQL's schema editor identifies foreign keys by this name.

    def deconstruct(self) -> Any:
        name, path, args, kwargs = super().deconstruct()
        kwargs.pop("db_constraint", None)  # Migrations must not depend on the host's routers.
        return name, path, args, kwargs


def cascade_if_shared(collector: Any, field: Any, sub_objs: Any, using: str) -> None:
    """`CASCADE` within one database. `conversations.deletion` handles separate databases."""
    if is_user_database_shared():
        models.CASCADE(collector, field, sub_objs, using)


def set_null_if_shared(collector: Any, field: Any, sub_objs: Any, using: str) -> None:
    """`SET_NULL` within one database. `conversations.deletion` handles separate databases."""
    if is_user_database_shared():
        models.SET_NULL(collector, field, sub_objs, using)


# Otherwise the collector first evaluates `sub_objs`, in the database of the user.
cascade_if_shared.lazy_sub_objs = set_null_if_shared.lazy_sub_objs = True  # type: ignore[attr-defined]
