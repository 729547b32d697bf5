from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.static import serve

from demo_site.gallery import views as gallery
from demo_site.shop.views.accounts import SignInView

urlpatterns = [
    path("", include("demo_site.shop.urls")),
    path("gallery/", gallery.show_gallery, name="gallery"),
    path("gallery/push/<slug:placement>/", gallery.push_surface, name="gallery_push"),
    path("sign-in/", SignInView.as_view(), name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("admin/", admin.site.urls),
    path("media/<path:path>", admin.site.admin_view(serve), {"document_root": settings.MEDIA_ROOT}),
    path("dddk/", include("dddk_django.urls")),
]
