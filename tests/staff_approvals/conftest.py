from decimal import Decimal

import pytest
from django.contrib.auth.models import Permission, User

from dddk_django import InputRequired, tool
from tests.site.agents import support

PERMISSION = "dddk_django.delete_turn"


def create_approver(username="approver", *codenames):
    user = User.objects.create_user(username, is_staff=True)
    permissions = Permission.objects.filter(codename__in=codenames or ["delete_turn"])
    user.user_permissions.set(permissions)
    return user


def capture_wait(function, *args, **kwargs):
    with pytest.raises(InputRequired) as error:
        function(*args, **kwargs)
    return error.value.wait


@pytest.fixture
def approver(db):
    return create_approver()


@pytest.fixture
def refunds():
    """The user, order number and amount of each call of `refund_tool`."""
    return []


@pytest.fixture
def build_refund_tool(refunds):
    def refund_order(ctx, number: str, amount: Decimal = Decimal(5)):
        refunds.append((str(ctx.user), number, amount))
        return f"Refunded {amount}."

    return lambda **options: tool(refund_order, **{"staff_approval": PERMISSION} | options)


@pytest.fixture
def set_tools(monkeypatch):
    """Replace the tools of the site's agent."""
    return lambda *tools: monkeypatch.setattr(support, "tools", {t.name: t for t in tools})


@pytest.fixture
def request_refund(db, model, customer, build_refund_tool, set_tools):
    """Return a function that returns the wait of a new request."""
    set_tools(build_refund_tool())

    def ask_for_refund(number="12345", amount="20", **options):
        model.will_call("refund_order", number=number, amount=amount)
        return capture_wait(support.ask, "Refund me", **{"user": customer} | options)

    return ask_for_refund
