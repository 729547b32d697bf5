import os

from django.core.asgi import get_asgi_application

from dddk_django.asgi import with_dddk

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "demo_site.settings")

application = with_dddk(get_asgi_application())
