"""Helpers for tests that store intent events or request admin pages."""

from django.contrib.auth.models import Permission, User
from django.test import Client
from django.urls import reverse

from dddk_django.models import AgentSession, Intent, IntentEvent

OPTIONS = [{"value": "g1", "label": "Pour-over kit"}, {"value": "g2", "label": "Burr grinder"}]


def reverse_admin(name, *args):
    return reverse(f"admin:dddk_django_{name}", args=args)


def create_staff_client(*codenames):
    """Return a logged-in client of a staff user with only the permissions `codenames`."""
    user = User.objects.create_user(f"staff-{'-'.join(codenames)}", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client = Client()
    client.force_login(user)
    return client


def record_question(question="Which gift?", answer="g2", via="gesture", user=None, **fields):
    """Return a new session with an ASKED event and, unless `via` is None, an ANSWERED event."""
    session = AgentSession.objects.create(user=user, title=f"About {answer or via}")
    payload = {"turn": 1, "options": fields.pop("options", OPTIONS)}
    fields = {"session": session, "question": question, "payload": payload, **fields}
    events = [IntentEvent(kind=Intent.ASKED, **fields)]
    if via is not None:
        events.append(IntentEvent(kind=Intent.ANSWERED, answer=answer, via=via, **fields))
    IntentEvent.objects.bulk_create(events)
    return session


def load_dashboard(client, **params):
    """Return the dashboard's tiles by label, and its template context."""
    context = client.get(reverse_admin("dashboard"), params).context
    sections = (context[name] for name in ("answers", "support", "activity", "usage"))
    return {tile.label: tile for section in sections for tile in section["tiles"]}, context


def load_sessions(client, figure_url):
    """Return the sessions that "See the conversations" lists for a figure."""
    url = f"{reverse_admin('agentsession_changelist')}?{figure_url.partition('?')[2]}"
    return client.get(url).context["cl"].result_list


def load_tiles(client, **params):
    return load_dashboard(client, **params)[0]
