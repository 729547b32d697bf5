"""Message rates, token budgets and connection slots, counted in the database for all processes."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import connections, router, transaction
from django.utils import timezone
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from dddk_django.conf import get_config
from dddk_django.db.statements import get_statements
from dddk_django.db.vendors import get_vendor_sql
from dddk_django.errors import Refused, TokenBudgetExceeded
from dddk_django.models import AgentSession, Notice
from dddk_django.models.buffers import TransportBuffer
from dddk_django.models.owners import format_owner_key
from dddk_django.models.quotas import OpenSocket, QuotaCounter
from dddk_django.sites.resolution import Site

CONNECTION_SLOT_SECONDS = 90
DEFAULT_GUEST_TOKENS = 1_000_000
_ALL_GUESTS = "anonymous"


def check_message_length(text: str) -> None:
    if len(text) > (max_length := get_config().limits.message_length):
        refusal = _("That message is too long. Please shorten it to %(most)s characters.")
        raise Refused(refusal % {"most": number_format(max_length, force_grouping=True)})


def charge_message(owner: str, *, is_anonymous: bool, uses_model: bool = True) -> None:
    """Count one message, or raise. Call it in the message's transaction, which a refusal undoes.

    Anonymous visitors also share one quota: neither a cookie nor an IP address identifies a person.
    """
    limits = get_config().limits
    if not try_consume_rate_limit(owner, limits.messages_per_minute):
        raise Refused(_("You are sending messages very quickly. Please wait a minute."))
    if is_anonymous and not try_consume_rate_limit(
        _ALL_GUESTS, limits.anonymous_messages_per_minute
    ):
        raise Refused(_("We are very busy just now. Please try again in a minute, or sign in."))
    if uses_model:
        check_token_budget(owner)


def get_quota_owner(session: AgentSession) -> str:
    """Return `str(Owner)` without loading the user, or "" if the server owns `session`."""
    if session.user_id is None and not session.visitor:
        return ""
    return format_owner_key(session.user_id, session.visitor, Site(session.site))


def get_budget_notice(owner: str) -> Notice:
    return Notice.USER_BUDGET if owner.startswith("user:") else Notice.GUEST_BUDGET


def _get_token_budgets(owner: str) -> dict[str, int]:
    """Return the limit of each of today's counters that `owner` is charged to, by its key."""
    limits, key = get_config().limits, _get_daily_token_key(owner)
    if owner.startswith("user:"):
        return {key: limits.tokens_per_user_per_day}
    shared_limit = limits.anonymous_tokens_per_day
    limit = limits.tokens_per_guest_per_day or min(DEFAULT_GUEST_TOKENS, shared_limit // 4)
    return {key: limit, _get_daily_token_key(_ALL_GUESTS): shared_limit}


def check_token_budget(owner: str, uncharged_count: int = 0) -> None:
    """Raise `TokenBudgetExceeded` if a budget of `owner` is used up. This makes one query."""
    budgets = _get_token_budgets(owner)
    condition = f"{{key}} IN ({', '.join(['%s'] * len(budgets))})"
    rows = get_statements(QuotaCounter).select_rows(("key", "amount"), condition, *budgets)
    amounts = {row[0]: row[1] for row in rows}
    if any(amounts.get(key, 0) + uncharged_count >= limit for key, limit in budgets.items()):
        raise TokenBudgetExceeded(str(get_budget_notice(owner).label))


def _get_slot_expiry() -> datetime:
    return timezone.now() + timedelta(seconds=CONNECTION_SLOT_SECONDS)


def acquire_connection_slot(owner: str) -> int | None:
    """Return the id of a new slot, or None if `owner` has `SOCKETS_PER_OWNER` slots already."""
    slot_id = OpenSocket.objects.create(owner=owner, expires_at=_get_slot_expiry()).pk
    slots = OpenSocket.objects.filter(owner=owner, expires_at__gt=timezone.now(), pk__lte=slot_id)
    if slots.count() <= get_config().limits.sockets_per_owner:
        return slot_id
    release_connection_slot(slot_id)
    return None


def release_connection_slot(slot_id: int) -> None:
    OpenSocket.objects.filter(pk=slot_id).delete()


def renew_connection_slots(slot_ids: Sequence[int]) -> int:
    """Return the number of slots that still existed."""
    return OpenSocket.objects.filter(pk__in=slot_ids).update(expires_at=_get_slot_expiry())


def _increment_counter(key: str, amount: int, lifetime: timedelta, limit: int = 2**62) -> bool:
    """Add `amount` to the counter `key` and return True, unless the sum would exceed `limit`."""
    sql = "{amount} = {amount} + %s WHERE {key} = %s AND {amount} <= %s"
    statements = get_statements(QuotaCounter)
    if statements.execute_update(sql, amount, key, limit - amount):
        return True
    row = {"key": key, "amount": 0, "expires_at": timezone.now() + lifetime}
    vendor_sql = get_vendor_sql(connections[router.db_for_write(QuotaCounter)])
    statements.insert_values(tuple(row), [row], vendor_sql.build_conflict_clause("{amount}"))
    return statements.execute_update(sql, amount, key, limit - amount)


def try_consume_rate_limit(name: str, per_minute: int) -> bool:
    return try_consume_quota(name, per_minute, timedelta(minutes=1))


def try_consume_quota(name: str, limit: int, period: timedelta) -> bool:
    index = int(timezone.now().timestamp() // period.total_seconds())
    return _increment_counter(f"{name}@{index}", 1, period, limit)


def _get_daily_token_key(owner: str) -> str:
    return f"{owner}-tokens@{datetime.now(timezone.get_default_timezone()).date()}"


def charge_tokens(owner: str, token_count: int) -> None:
    for key in _get_token_budgets(owner):
        _increment_counter(key, token_count, timedelta(days=2))


def charge_upload(owner: str, size: int, *, is_enforced: bool = True) -> None:
    """Add `size` bytes to today's upload counters of `owner`, or raise `Refused` and add none."""
    config, day = get_config().attachments, datetime.now(timezone.get_default_timezone()).date()
    limits = {owner: config.bytes_per_day}
    if not owner.startswith("user:"):
        limits[_ALL_GUESTS] = config.anonymous_bytes_per_day
    with transaction.atomic(router.db_for_write(QuotaCounter)):
        for name, limit in limits.items():
            key = f"{name}-uploads@{day}"
            if not _increment_counter(
                key, size, timedelta(days=2), limit if is_enforced else 2**62
            ):
                raise Refused(_("No more files can be sent today."))


def get_anonymous_tokens_today() -> int:
    """Return the tokens that anonymous visitors have used since midnight in `TIME_ZONE`."""
    statements, key = get_statements(QuotaCounter), _get_daily_token_key(_ALL_GUESTS)
    return sum(row[0] for row in statements.select_rows(("amount",), "{key} = %s", key))


def delete_expired_quota_rows() -> None:
    for model in (QuotaCounter, OpenSocket, TransportBuffer):
        model.objects.filter(expires_at__lt=timezone.now()).delete()
