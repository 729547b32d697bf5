import re
from datetime import UTC, date, datetime

import pytest
from django import forms
from django.utils import timezone, translation

from dddk_django.pieces import render_approval, render_form


class AppointmentForm(forms.Form):
    day = forms.DateField(localize=True)
    at = forms.DateTimeField(required=False)
    token = forms.CharField(widget=forms.HiddenInput, required=False, max_length=3)

    def clean(self):
        if "day" in self.cleaned_data and self.cleaned_data["day"].year < 2000:
            raise forms.ValidationError("Too <early>.")


def get_input_type_and_value(form, name):
    tag = re.search(rf'<input[^>]* name="{name}"[^>]*>', render_form(form))[0]
    attributes = dict(re.findall(r'(\w+)="([^"]*)"', tag))
    return attributes["type"], attributes.get("value")


@pytest.mark.parametrize(
    ("form_factory", "expected"),
    [
        (AppointmentForm, ("date", None)),
        (lambda: AppointmentForm(initial={"day": date(2027, 3, 4)}), ("date", "2027-03-04")),
        (lambda: AppointmentForm({"day": "4.3.2027"}), ("date", "2027-03-04")),
        (lambda: AppointmentForm({"day": "31.2.2027"}), ("text", "31.2.2027")),
    ],
)
def test_date_field_uses_native_input_unless_value_is_invalid(form_factory, expected):
    with translation.override("de"):
        assert get_input_type_and_value(form_factory(), "day") == expected


def test_datetime_is_rendered_in_active_time_zone():
    with timezone.override("Asia/Taipei"):
        form = AppointmentForm(initial={"at": datetime(2027, 3, 4, 1, 2, tzinfo=UTC)})
        assert get_input_type_and_value(form, "at") == ("datetime-local", "2027-03-04T09:02")


def test_field_that_rejects_iso_dates_uses_text_input():
    class CustomFormatForm(forms.Form):
        day = forms.DateField(input_formats=["%d/%m/%Y"])

    assert get_input_type_and_value(CustomFormatForm(), "day") == ("text", None)


def test_non_field_and_hidden_field_errors_are_rendered():
    html = render_form(
        AppointmentForm({"day": "1999-01-01", "token": "long"}), title="<T>", submit="Book"
    )
    for expected in (
        "Too &lt;early&gt;.",
        "at most 3 characters",
        "&lt;T&gt;",
        ">Book<",
        '"hidden"',
    ):
        assert expected in html


def test_approval_escapes_summary_and_arguments():
    html = render_approval("Cancel <it>?", [("Order", "<b>1</b>")])
    assert "Cancel &lt;it&gt;?" in html and "&lt;b&gt;1" in html
    assert re.findall(r'value="(\w+)"[^>]*>(\w+)', html) == [
        ("approve", "Approve"),
        ("decline", "Decline"),
    ]
