"""Assigns a session that was stored without a site to the first site that opens it."""

from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.models import AgentSession, Owner


def assign_site(session: AgentSession, owner: Owner) -> None:
    """Move `session` and its events to `owner.site`, unless it was closed or assigned meanwhile."""

    def set_site(change: SessionChange) -> None:
        current = change.session
        if current.address != session.address:
            return
        current.address = owner.build_address(current.name)
        current.site, current.host = owner.site
        if (events := current.intents.exclude(site=current.site)).exists():
            change.extra_writes.append(lambda: events.update(site=current.site))

    write_session(session, set_site)
