from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class DddkConfig(AppConfig):
    name = "dddk_django"
    verbose_name = _("AI agent")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        # Not a lazy import: Django reads every attribute of this module before models can load.
        from dddk_django.startup import register_components

        register_components()
