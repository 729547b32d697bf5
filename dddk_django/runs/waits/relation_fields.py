"""Rejects a `ModelForm` relation field whose queryset the host did not choose."""

from typing import Any

from django import forms
from django.core.exceptions import ImproperlyConfigured


class _QuerysetRecorder(forms.BaseModelForm):  # type: ignore[type-arg]
    """Follows the host's class in the MRO, so it sees the querysets before the host's changes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.dddk_querysets = {
            name: getattr(field, "queryset", None) for name, field in self.fields.items()
        }


def _get_unrestricted_fields(form_class: Any) -> dict[str, Any]:
    """Return the generated relation fields that have no filter beyond the default manager's.

    `limit_choices_to`, which is often meant for the admin, is not applied to `base_fields`.
    """
    return {
        name: field
        for name, field in form_class.base_fields.items()
        if isinstance(field, forms.ModelChoiceField) and field.queryset is not None
        if name not in form_class.declared_fields
        if len(field.queryset.query.where)
        <= len(field.queryset.model._default_manager.all().query.where)
    }


def _build_error(form_class: type, name: str, field: Any) -> ImproperlyConfigured:
    return ImproperlyConfigured(
        f"{form_class.__name__}.{name} would let any visitor list and select"
        f" {field.queryset.model.__name__} rows. Give the field a queryset, in its declaration or"
        " in __init__(); limit_choices_to is not sufficient. To assign an owner, exclude the field"
        " and pass instance= through form_kwargs."
    )


def prepare_form_class(form_class: Any) -> type[forms.BaseForm]:
    """Return the class to instantiate, or raise if no constructor can restrict a relation field."""
    if issubclass(form_class, forms.BaseModelForm):
        for name, field in _get_unrestricted_fields(form_class).items():
            if form_class.__init__ is forms.BaseModelForm.__init__ and not field.disabled:
                raise _build_error(form_class, name, field)
            attributes = {"__module__": form_class.__module__}
            subclass: Any = type(form_class.__name__, (form_class, _QuerysetRecorder), attributes)
            subclass.base_fields = form_class.base_fields
            return subclass  # type: ignore[no-any-return]
    return form_class  # type: ignore[no-any-return]


def restrict_relation_fields(form: forms.BaseForm) -> None:
    """Raise if `form` still has a default queryset. A disabled field lists only its own value."""
    if not isinstance(form, _QuerysetRecorder):
        return
    form_class: Any = type(form)
    original_querysets = getattr(form, "dddk_querysets", {})
    for name in _get_unrestricted_fields(form_class):
        field: Any = form.fields.get(name)
        if getattr(field, "queryset", None) is None:  # The constructor removed or replaced it.
            continue
        if field.queryset is not original_querysets.get(name, field.queryset):
            continue
        if not field.disabled:
            raise _build_error(form_class, name, field)
        value = field.prepare_value(form.get_initial_for_field(field, name))
        keys = value if isinstance(value, list) else [value]
        field.queryset = field.queryset.filter(**{f"{field.to_field_name or 'pk'}__in": keys})
