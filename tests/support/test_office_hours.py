from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dddk_django.checks import check_setup
from dddk_django.conversations.office_hours import describe_office_hours, parse_office_hours

HOURS = {
    "TIME_ZONE": "America/New_York",
    "MON-FRI": "9-12, 13:00-17:30",
    "sat": ["22:00-02:00"],
    "HOLIDAYS": ["2027-07-05"],
}


@pytest.mark.parametrize(
    ("utc_time", "expected"),
    [
        ("2027-01-04 13:59", "2027-01-04 14:00"),
        ("2027-01-04 14:00", None),
        ("2027-01-04 17:00", "2027-01-04 18:00"),  # The break.
        ("2027-01-08 22:30", "2027-01-10 03:00"),
        ("2027-01-10 06:59", None),  # Saturday's shift, after midnight.
        ("2027-03-14 12:00", "2027-03-15 13:00"),  # Daylight saving time has begun.
        ("2027-07-05 14:00", "2027-07-06 13:00"),  # The holiday.
    ],
)
def test_next_opening(utc_time, expected):
    opening = parse_office_hours(HOURS).get_next_opening(datetime.fromisoformat(f"{utc_time}Z"))
    assert (opening and f"{opening.astimezone(UTC):%Y-%m-%d %H:%M}") == expected


@settings(max_examples=60)
@given(st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)))
def test_office_opens_exactly_at_the_next_opening(moment):
    hours = parse_office_hours(HOURS)
    if opening := hours.get_next_opening(moment):
        assert opening > moment and hours.get_next_opening(opening) is None
        assert hours.get_next_opening(opening - timedelta(microseconds=1)) == opening


def test_description(override_config):
    assert describe_office_hours() == ""
    override_config(SUPPORT={"OFFICE_HOURS": {"TIME_ZONE": "Asia/Taipei", "MON-FRI": "9-17"}})
    assert describe_office_hours(datetime(2027, 1, 8, 10, tzinfo=UTC)) == (
        "Office hours: Mon–Fri 9 a.m.–5 p.m. (Asia/Taipei)."
        " We are away now, and back on Mon, January 11 at 9 a.m. (our time)."
    )
    override_config(SUPPORT={"OFFICE_HOURS": "Weekdays only."})
    assert describe_office_hours() == "Weekdays only."


@pytest.mark.parametrize(
    ("hours", "cause"),
    [
        ({"MONDAY-ISH": "9-17"}, "MONDAY-ISH"),
        ({"MON": "9am-5pm"}, "9am-5pm"),
        ({"MON": "9-25"}, "9-25"),
        ({"MON": "9-17", "TIME_ZONE": "Mars/Base"}, "Mars/Base"),
        ({"MON": "9-17", "HOLIDAYS": ["Easter"]}, "Easter"),
        ({}, "No day"),
    ],
)
def test_check_names_the_invalid_value(override_config, hours, cause):
    override_config(SUPPORT={"OFFICE_HOURS": hours})
    assert [cause in message.msg for message in check_setup() if message.is_serious()] == [True]
