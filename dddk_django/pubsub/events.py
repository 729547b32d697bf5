"""The events that the hub delivers."""

from dataclasses import dataclass

from dddk_django.models import AgentSession, Turn

type HubEvent = Draft | SessionChanged | SignedOut


@dataclass(frozen=True, slots=True)
class ToolActivity:
    """A tool call as it is shown to the visitor. `ok` is None while the call runs."""

    label: str
    ok: bool | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """A run's output since its last write to the log. The next draft or write replaces it."""

    lease: str
    after_turn: int  # The number of the log's last turn at that write.
    text: str = ""  # Markdown, append-only while the first two fields are unchanged.
    activities: tuple[ToolActivity, ...] = ()
    subtitle: str = ""  # Plain text for the subtitle bar.
    links: tuple[str, ...] = ()  # The off-site URLs in `text` that may be links.


@dataclass(frozen=True, slots=True)
class SessionChanged:
    """A session's row changed. If `session` is None, the subscriber must read the database."""

    session: AgentSession | None = None
    turns: tuple[Turn, ...] = ()
    stamp: tuple[int, int] = (0, 0)
    """The row's primary key and version, or zeros if the topic has no open session."""

    def is_reflected_in(self, session: AgentSession) -> bool:
        session_id, version = self.stamp
        return session_id == (session.pk or 0) and version <= session.version


class SignedOut:
    """The browser's user changed, so its connections must close."""
