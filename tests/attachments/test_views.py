"""Uploading, storing, serving and deleting."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.utils import timezone

from dddk_django.checks import check_setup
from dddk_django.models import AgentSession, Attachment
from dddk_django.models.file_storage import FileChunk
from dddk_django.models.owners import VISITOR_KEY
from tests.attachments.samples import build_image, build_pdf, post_file
from tests.client import Visitor

pytestmark = pytest.mark.django_db(transaction=True)


def create_client(user=None):
    return Visitor("", user).client


def send_file(client, user=None, data=None, name="photo.jpg"):
    """Upload a file into a new session, and return its attachment."""
    attachment_id = post_file(client, data or build_image(), name).json()["handle"][:32]
    visitor = "" if user else client.session[VISITOR_KEY]
    session = AgentSession.objects.create(user=user, visitor=visitor, site="testserver")
    Attachment.objects.filter(pk=attachment_id).update(session=session, uploader=None, visitor="")
    return Attachment.objects.get(pk=attachment_id)


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.mark.database
def test_without_media_root_files_are_in_the_database():
    data = build_pdf().replace(b"%%EOF", b"%%EOF" + b" " * 3 * 2**20)
    attachment = send_file(create_client(), data=data)
    assert (attachment.read(), FileChunk.objects.count()) == (data, 4)
    attachment.session.delete()
    assert not FileChunk.objects.exists()


def test_default_storage_has_only_ciphertext(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    attachment = send_file(create_client(), data=(data := build_pdf()), name="invoice.pdf")
    [path] = list_files(tmp_path)
    assert b"%PDF" not in path.read_bytes()
    assert attachment.pk not in str(path)
    settings.SECRET_KEY = "a new key, with no fallback"
    assert attachment.open().read() == data


def test_named_storage_is_used_and_remembered(settings, override_config, tmp_path):
    backend = {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    settings.STORAGES = settings.STORAGES | {"chat": backend | {"OPTIONS": {"location": tmp_path}}}
    override_config(ATTACHMENTS={"STORAGE": "chat"})
    attachment = send_file(create_client(), data=build_pdf())
    override_config(ATTACHMENTS={})
    assert [path.read_bytes() for path in list_files(tmp_path)] == [attachment.read()]


@pytest.mark.parametrize("is_guest", [True, False])
def test_only_the_owner_downloads_on_the_same_site(customer, django_user_model, is_guest):
    user = None if is_guest else customer
    client, other_user = create_client(user), django_user_model.objects.create_user("other")
    sent_url = f"/dddk/files/{send_file(client, user).pk}/"
    unsent_url = f"/dddk/files/{post_file(client, build_image()).json()['handle'][:32]}/"
    for url in (sent_url, unsent_url):
        assert client.get(url).status_code == 200
        assert client.get(url, headers={"Host": "localhost"}).status_code == 404
        for other_visitor in (Client(), create_client(), create_client(other_user)):
            assert other_visitor.get(url).status_code == 404
    etag = client.get(sent_url)["ETag"]
    assert client.get(sent_url, headers={"If-None-Match": etag}).status_code == 304
    client.logout()
    assert client.get(sent_url, headers={"If-None-Match": etag}).status_code == 404


def test_response_cannot_run_scripts_or_be_shared():
    attachment = send_file(client := create_client(), data=build_pdf(), name="счёт.pdf")
    response = client.get(f"/dddk/files/{attachment.pk}/")
    assert response["Content-Type"] == "application/pdf"
    assert response["Content-Disposition"].startswith("attachment; filename*=utf-8''%D1%81")
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Content-Security-Policy"].endswith("sandbox")
    assert response["Cache-Control"] == "private, no-cache"


def test_upload_needs_own_origin_and_a_visitor():
    assert post_file(create_client(), build_image(), Origin="http://a.test").status_code == 403
    assert post_file(Client(), build_image()).status_code == 401
    assert post_file(create_client(), build_image(), agent="missing").status_code == 403
    assert not Attachment.objects.exists()


def test_limits_apply_before_the_body_is_read(override_config, customer):
    limits = {"MAX_SIZE": 2_000, "BYTES_PER_DAY": 10**6, "ANONYMOUS_BYTES_PER_DAY": 1_500_000}
    override_config(ATTACHMENTS=limits)
    first, second, data = create_client(), create_client(), build_image()
    response = post_file(first, data + bytes(2_000))
    assert (response.status_code, response.wsgi_request._read_started) == (413, False)
    assert response.json() == {"error": "This file is too large. The limit is 2.0\xa0KB."}
    responses = [post_file(client, data) for client in (first, first, first, second, second)]
    assert [response.status_code for response in responses] == [201, 201, 429, 201, 429]
    assert not responses[-1].wsgi_request._read_started
    assert post_file(create_client(customer), data).status_code == 201


@pytest.mark.parametrize("cause", ["session", "user", "retention"])
def test_files_are_deleted_after_the_commit(settings, override_config, tmp_path, customer, cause):
    settings.MEDIA_ROOT = tmp_path
    override_config(RETENTION_DAYS=1)
    send_file(client := create_client(customer), customer)
    post_file(client, build_image())
    with suppress(ConnectionError), transaction.atomic():
        AgentSession.objects.all().delete()
        raise ConnectionError
    call_command("dddk_maintain", verbosity=0)
    assert len(list_files(tmp_path)) == 4
    if cause == "retention":
        AgentSession.objects.update(updated_at=timezone.now() - timedelta(days=2))
        call_command("dddk_maintain", verbosity=0)
    else:
        (customer if cause == "user" else AgentSession.objects.get()).delete()
    assert len(list_files(tmp_path)) == (0 if cause == "user" else 2)


@pytest.mark.parametrize("trigger", ["command", "upload"])
def test_unsent_upload_expires(trigger):
    sent = send_file(client := create_client())
    post_file(client, build_image())
    Attachment.objects.update(created_at=(created_at := timezone.now() - timedelta(hours=25)))
    if trigger == "command":
        call_command("dddk_maintain", verbosity=0)
    else:
        post_file(client, build_image())
    assert list(Attachment.objects.filter(created_at=created_at)) == [sent]


def test_checks_report_an_unknown_storage_and_type(override_config):
    override_config(ATTACHMENTS={"STORAGE": "missing", "TYPES": ["image/svg+xml", "image/heif"]})
    assert [message.id for message in check_setup()] == ["dddk_django.E050", "dddk_django.E051"]
