"""Base classes of pieces. Each kind is a schema for the model and a template for the visitor."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import is_not
from typing import Any, ClassVar, NamedTuple

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db.models import DecimalField, F, IntegerField, QuerySet
from django.utils.functional import Promise
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from dddk_django.context import AgentContext
from dddk_django.pieces.field_types import Child


class Option(NamedTuple):
    """A value that the visitor can select, and its label."""

    value: str
    label: str


def _evaluate_lazy_strings(value: Any) -> Any:
    """Return a copy of `value` with lazy strings evaluated, or `value` itself if it has none."""
    if isinstance(value, dict | list | tuple):
        originals = list(value.values() if isinstance(value, dict) else value)
        items = [_evaluate_lazy_strings(item) for item in originals]
        if any(map(is_not, items, originals, strict=True)):
            return dict(zip(value, items, strict=True)) if isinstance(value, dict) else items
    return str(value) if isinstance(value, Promise) else value


def allow_shorthand(field_name: str) -> BeforeValidator:
    """Return a validator that expands a scalar to the record `{field_name: value}`."""
    return BeforeValidator(
        lambda value: {field_name: value} if isinstance(value, str | int | float) else value
    )


class BaseSchema(BaseModel):
    """Base class of pieces and of the records nested in them."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _preserve_lazy_strings(cls, value: Any, handler: Any, info: ValidationInfo) -> Any:
        """Keep strings lazy, so that a piece built at import time is translated per request."""
        if info.context is not None:  # SurfaceParser sets it, after evaluating lazy strings.
            return handler(value)
        evaluated = _evaluate_lazy_strings(value)
        validated = handler(evaluated)
        return validated if evaluated is value else value


class Piece(BaseSchema):
    """Base class of all kinds. A subclass's docstring and fields are sent to the model."""

    template_name: ClassVar[str]

    def get_context(self, context: dict[str, Any]) -> dict[str, Any]:
        """Extend the template `context`, which has `piece`, `id`, `ctx`, `children`, `object`."""
        return context

    def get_options(self) -> Iterable[Option]:
        """Return the options rendered as `<button type="submit" name="dddk-value">`."""
        return ()

    def get_label(self) -> str:
        """Return the text that names this piece as an option or as a surface's question."""
        return str(getattr(self, "label", "") or getattr(self, "title", ""))


class Container(Piece):
    """A piece with child pieces. Its template receives their HTML as `children`."""

    children: list[Child] = Field(description="Pieces, each written like root.")


class ModelPiece(Piece):
    """A piece that references a model instance, which its template receives as `object`."""

    lookup_field: ClassVar[str | None] = None

    @classmethod
    def get_queryset(cls, ctx: AgentContext) -> QuerySet[Any]:
        """Return the objects that the visitor in `ctx` is allowed to see."""
        raise ImproperlyConfigured(f"{cls.__name__} needs a get_queryset(cls, ctx) classmethod.")

    @classmethod
    def get_lookup_field(cls) -> str:
        """Return the name of the field, on both the piece and the model, that holds the key."""
        names = [cls.lookup_field] if cls.lookup_field else list(cls.model_fields)
        if len(names) != 1 or names[0] not in cls.model_fields:
            raise ImproperlyConfigured(
                f"Set {cls.__name__}.lookup_field to the name of the field that identifies a row."
            )
        return names[0]

    @classmethod
    def fetch_objects(cls, keys: list[Any], ctx: AgentContext) -> list[Any]:
        """Return the object or None for each key, in one query. `dddk_key` is its canonical key."""
        queryset = cls.get_queryset(ctx).annotate(dddk_key=F(cls.get_lookup_field()))
        key_field = queryset.query.annotations["dddk_key"].output_field

        def convert_key(key: Any) -> Any:
            try:
                key = key_field.to_python(key)
                if isinstance(key_field, IntegerField | DecimalField):
                    key_field.run_validators(key)  # Rejects values that overflow the column.
            except ValidationError, TypeError, ValueError, OverflowError:
                return None
            return key

        keys = [convert_key(key) for key in keys]
        objects: dict[Any, Any] = {}
        for instance in queryset.filter(dddk_key__in=[key for key in keys if key is not None]):
            if objects.setdefault(instance.dddk_key, instance) != instance:  # Joins repeat rows.
                raise ImproperlyConfigured(
                    f"Several rows have the {cls.get_lookup_field()} {instance.dddk_key!r}."
                    f" The lookup field of {cls.__name__} must be a unique field."
                )
        return [objects.get(key) for key in keys]


@dataclass(frozen=True, slots=True)
class Surface:
    """A tree of pieces, and the initial values of its inputs by `bind`."""

    root: Piece | dict[str, Any]
    data: dict[str, Any] = field(default_factory=dict)
