"""File fields in `present_form`, from Python."""

import pytest
from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.core.files.uploadedfile import SimpleUploadedFile

from dddk_django import InvalidAnswer, TaskAgent, present_form
from dddk_django.testing import Conversation
from tests.attachments.samples import LOCATION, build_exif, build_image

pytestmark = pytest.mark.django_db


class ClaimForm(forms.Form):
    details = forms.CharField()
    photo = forms.ImageField()


def open_form(model, handler=None):
    model.will_call("claim_form", photo="/etc/passwd").will_say("Booked.")
    tool = present_form(ClaimForm, handler)
    chat = Conversation(TaskAgent(system_prompt="", tools=[tool]))
    assert "passwd" not in chat.say("It broke").html
    assert list(model.requests[0].tools[0].parameters["properties"]) == ["details"]
    return chat


def test_handler_gets_the_cleaned_file(model):
    contents = []
    chat = open_form(model, lambda ctx, form: contents.append(form.cleaned_data["photo"].read()))
    with pytest.raises(InvalidAnswer, match="Photo: This field is required"):
        chat.submit(details="Cracked")
    with pytest.raises(InvalidAnswer, match="Photo: This type of file"):
        chat.submit(details="Cracked", photo=SimpleUploadedFile("a.jpg", b"<html>"))
    chat.submit(details="Cracked", photo=SimpleUploadedFile("a", build_image(exif=build_exif())))
    assert contents == [chat.session.attachments.get().read()]
    assert LOCATION not in contents[0]


def test_default_handler_returns_the_name(model):
    open_form(model).submit(details="Cracked", photo=SimpleUploadedFile("a.jpg", build_image()))
    assert model.results == ['{"submitted":{"details":"Cracked","photo":"a.jpg"}}']


def test_file_field_needs_an_allowed_type(override_config):
    override_config(ATTACHMENTS={"TYPES": []})
    with pytest.raises(ImproperlyConfigured, match=r"ClaimForm\.photo takes a file"):
        present_form(ClaimForm).build_form(None, "prefix")
