from django.apps import apps
from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("dddk/", include("dddk_django.urls")),
    path("i18n/", include("django.conf.urls.i18n")),
    path("admin/", admin.site.urls),
    path("", include(apps.get_app_config("oscar").urls[0])),
]
