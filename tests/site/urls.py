from django.contrib import admin
from django.urls import include, path
from django.views.generic import TemplateView

page_view = TemplateView.as_view(template_name="site/page.html")

urlpatterns = [
    path("", page_view, name="home"),
    path("other/", page_view, name="other"),
    path("admin/", admin.site.urls),
    path("accounts/", include("django.contrib.auth.urls")),
    path("dddk/", include("dddk_django.urls")),
]
