from django.urls import include, path
from django.views.generic import TemplateView

urlpatterns = [
    path("dddk/", include("dddk_django.urls")),
    path("chat/", TemplateView.as_view(template_name="pages/chat.html")),
    path("", include("wagtail.urls")),
]
