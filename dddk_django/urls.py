from django.urls import path, re_path

from dddk_django.transports import attachment_views, download, views
from dddk_django.transports.http import views as http_views
from dddk_django.transports.reply_view import open_reply_link

app_name = "dddk_django"
urlpatterns = [
    path("open/", views.open_panel, name="open"),
    path("frames/", http_views.exchange_frames, name="frames"),
    path("cookies/", http_views.sync_cookies, name="cookies"),
    path("files/", attachment_views.upload_attachment, name="upload"),
    path("files/options/", attachment_views.get_upload_options, name="upload_options"),
    re_path(r"^files/([0-9a-f]{32})/$", attachment_views.download_attachment, name="attachment"),
    path("reply/<str:token>/", open_reply_link, name="reply"),
    path("conversations/<int:session_id>/", download.download_conversation, name="download"),
    path("dddk-socket/", views.reject_plain_http, name="socket"),
    path("assets/<slug:version>/<path:name>", views.serve_asset, name="asset"),
]
