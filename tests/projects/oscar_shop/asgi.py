from django.core.asgi import get_asgi_application

from dddk_django.asgi import with_dddk

application = with_dddk(get_asgi_application())
