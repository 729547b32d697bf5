from django.contrib.staticfiles.handlers import ASGIStaticFilesHandler
from django.core.asgi import get_asgi_application
from django.core.signals import setting_changed
from django.dispatch import receiver

from dddk_django.asgi import with_dddk

handler = get_asgi_application()
application = with_dddk(ASGIStaticFilesHandler(handler))


@receiver(setting_changed)
def reload_middleware(setting, **kwargs):
    """`SessionMiddleware` reads its engine once, and the live server outlasts a test."""
    if setting == "SESSION_ENGINE":
        handler.load_middleware(is_async=True)
