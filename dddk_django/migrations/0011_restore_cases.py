"""Creates a case for each stored escalation and takeover.

It is apart from the schema change, because PostgreSQL cannot alter a table with pending triggers.
"""

from collections.abc import Iterable
from itertools import batched
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

FOR_STAFF, FOR_CUSTOMER, RESOLVED = "waiting_for_staff", "waiting_for_customer", "resolved"


def set_status(case: Any, status: str, time: Any) -> None:
    if case.status != status:
        case.status, case.status_changed_at = status, time


def replay_turns(case_model: Any, session: Any, turns: Iterable[Any]) -> list[Any]:
    cases: list[Any] = []
    case, last_message = None, ""

    def open_case(time: Any, reason: str = "") -> Any:
        fields = {"reason": reason, "summary": last_message[:600], "status_changed_at": time}
        cases.append(case_model(session_id=session.pk, opened_at=time, **fields))
        return cases[-1]

    for kind, text, data, time in turns:
        code = data.get("code") if kind == "notice" and isinstance(data, dict) else None
        if case is None and (kind == "staff" or code in ("escalated", "joined")):
            case = open_case(time, text if code == "escalated" else "")
        if kind == "user":
            last_message = text
        if case and kind == "user":
            set_status(case, FOR_STAFF, time)
        elif case and kind == "staff":
            set_status(case, FOR_CUSTOMER, time)
            case.first_reply_at = case.first_reply_at or time
        elif case and code == "left":
            set_status(case, RESOLVED, time)
            case = None
    if session.closed_at or not (session.escalated_at or session.staff_id is not None):
        if case and not session.closed_at:  # Its assignee was deleted.
            session.escalated_at = case.opened_at
            set_status(case, FOR_STAFF, session.updated_at)
        elif case:
            set_status(case, RESOLVED, session.closed_at)
    elif case is None:
        open_case(session.escalated_at or session.updated_at)
    elif session.staff_id is None:
        set_status(case, FOR_STAFF, session.updated_at)
    return cases


def create_cases(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    sessions, turns, cases = (
        apps.get_model("dddk_django", name)._base_manager.using(schema_editor.connection.alias)
        for name in ("AgentSession", "Turn", "Case")
    )
    notices = turns.filter(kind="notice", data__code__in=["escalated", "joined"])
    open_sessions = sessions.filter(Q(escalated_at__isnull=False) | Q(staff__isnull=False))
    ids = {*notices.values_list("session", flat=True), *open_sessions.values_list("pk", flat=True)}
    ids -= set(cases.values_list("session", flat=True))
    for batch in batched(sorted(ids), 200, strict=False):
        new_cases = []
        for session in list(sessions.filter(pk__in=batch)):
            log = turns.filter(session=session.pk, kind__in=["user", "staff", "notice"])
            rows = log.order_by("number").values_list("kind", "text", "data", "created_at")
            escalated_at = session.escalated_at
            new_cases += replay_turns(cases.model, session, rows)
            if session.escalated_at != escalated_at:
                sessions.filter(pk=session.pk).update(escalated_at=session.escalated_at)
        cases.bulk_create(new_cases)


class Migration(migrations.Migration):
    dependencies = [("dddk_django", "0010_cases")]

    operations = [
        migrations.RunPython(create_cases, migrations.RunPython.noop, hints={"model_name": "case"})
    ]
