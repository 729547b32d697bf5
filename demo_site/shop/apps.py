from importlib import import_module

from django.apps import AppConfig


class ShopConfig(AppConfig):
    name = "demo_site.shop"

    def ready(self) -> None:
        import_module("demo_site.support.receivers")
