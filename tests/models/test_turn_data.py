import pytest

from dddk_django.models import Turn
from dddk_django.models.turn_data import ApprovalWaitData, WaitData


def test_unknown_keys_round_trip_and_defaults_are_not_added():
    data = {"turn": 3, "type": "surface", "written_by_a_later_release": [1, None]}
    typed_data = Turn(kind="answer", data=data).typed_data
    assert typed_data.model_dump(mode="json", by_alias=True, exclude_unset=True) == data


@pytest.mark.parametrize(
    ("data", "expected_class"),
    [({"type": "approval", "frozen": "{}"}, ApprovalWaitData), ({"type": "custom"}, WaitData)],
)
def test_wait_data_class_depends_on_the_wait_type(data, expected_class):
    assert type(Turn(kind="wait", data=data).typed_data) is expected_class
