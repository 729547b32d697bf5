"""A session: one conversation, its owner and its run state."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, ClassVar, Self

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db import IntegrityError, models, transaction
from django.db.models import DEFERRED
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dddk_django.conf import get_config
from dddk_django.db.routers import require_fixed_aliases
from dddk_django.db.schema import PartialIndex
from dddk_django.db.sqlite_transactions import mark_package_queries
from dddk_django.db.statements import get_statements
from dddk_django.errors import DddkError
from dddk_django.models.owners import MAX_NAME_LENGTH, Owner, format_owner_key, visitor_id
from dddk_django.models.routing import (
    PrimaryManager,
    UserForeignKey,
    cascade_if_shared,
    set_null_if_shared,
)
from dddk_django.models.turns import Turn
from dddk_django.sites.resolution import (
    MAX_SITE_LENGTH,
    NO_SITE,
    Site,
    build_site,
    get_active_site,
    get_active_sites,
    get_tenant_sites,
    resolve_site,
)
from dddk_django.sites.tenants import get_schema_name, has_tenant_users
lazy from dddk_django.conversations.host_messages import notify_owner
lazy from dddk_django.conversations.site_assignment import assign_site
lazy from dddk_django.conversations.surfaces import present_to_session
lazy from dddk_django.conversations.transcript import build_transcript
lazy from dddk_django.pieces import Piece, Surface

BACKGROUND_PREFIX = "session/"


def build_owner_address(session: AgentSession) -> str:
    """Return the address that `session` has while it is current."""
    owner_key = format_owner_key(session.user_id, session.visitor)
    return f"{owner_key}{Site(session.site).key_suffix}/{session.name}"


class AgentSessionManager(PrimaryManager["AgentSession"]):
    def filter_owned(self, owner: Owner, name: str) -> models.QuerySet[AgentSession]:
        """Return every session `name` that `owner` may open on their site, open or closed."""
        sites = [owner.site.name] if _is_tenant_user(owner) else [owner.site.name, ""]
        user_id = None if owner.user is None else owner.user.pk
        return self.filter(user=user_id, visitor=owner.visitor, site__in=sites, name=name)

    def get_open_or_new(self, owner: Owner, name: str) -> AgentSession:
        """Return the open session `name` of `owner`, or an unsaved one if there is none.

        A session that was stored without a site is assigned to the owner's site.
        """
        require_fixed_aliases()
        address, statements = owner.build_address(name), get_statements(self.model)
        addresses = address, owner.build_unassigned_address(name)
        condition = "{address} = %s OR {address} = %s ORDER BY {site} DESC"
        session: AgentSession | None = statements.get_first_instance(condition, *addresses)
        if session and not session.site and _is_tenant_user(owner):
            session = None  # Its user id refers to the user table of the public schema.
        if session and (session.address != address or (owner.site.host and not session.host)):
            with suppress(IntegrityError, self.model.DoesNotExist):  # A concurrent write won.
                assign_site(session, owner)
            session = statements.get_first_instance("{address} = %s", address)
        return session or self.model(address=address, **_get_initial_values(owner, name))

    def get_current_row(self, pk: int) -> AgentSession:
        """Return the session `pk` from the primary database, or raise `DoesNotExist`."""
        statements = get_statements(self.model)
        session: AgentSession | None = statements.get_first_instance("{id} = %s", pk)
        if session is None:
            raise self.model.DoesNotExist(f"Session {pk} was deleted or never saved.")
        return session

    def named(self, name: str, user: Any = None, *, site: Any = None) -> AgentSession:
        """Get or create the open session `name` of `user`, or of the server if `user` is None.

        `site` defaults to that of the active tenant. For a user, it defaults to that of the running
        tool, or else to the site on which they last used a session with this name.
        """
        if user is not None and not user.is_authenticated:
            raise DddkError(
                "user= is an AnonymousUser, which has no identity, so all visitors would share this"
                " session. Use AgentSession.objects.for_request(request)."
            )
        require_fixed_aliases()
        if site is not None:
            sites = [build_site(site)]
        elif user is None:  # No browser opens it, so a tool and a management command share it.
            sites = get_tenant_sites() if get_schema_name() else []
        else:
            sites = get_active_sites()
        if user is not None and len(sites) != 1:
            sessions = self.filter(user=user.pk, name=name, address__isnull=False)
            sessions = sessions.exclude(address__startswith=BACKGROUND_PREFIX)
            if candidates := sites or (get_tenant_sites() if has_tenant_users() else []):
                sessions = sessions.filter(site__in=[candidate.name for candidate in candidates])
            with mark_package_queries():
                if session := sessions.order_by("-updated_at").first():
                    return session
        return self._get_or_create_open(Owner(user, site=sites[0] if sites else NO_SITE), name)

    async def anamed(self, name: str, user: Any = None, *, site: Any = None) -> AgentSession:
        return await sync_to_async(self.named)(name, user, site=site)

    def for_request(self, request: HttpRequest, name: str | None = None) -> AgentSession:
        """Get or create the session that the widget shows to the visitor of `request`."""
        name = name or next(iter(get_config().agents), "")
        owner = Owner.from_user(
            request.user, visitor_id(request, create=True), resolve_site(request)
        )
        session = self._get_or_create_open(owner, name)
        session.request = request
        return session

    def _get_or_create_open(self, owner: Owner, name: str) -> AgentSession:
        with mark_package_queries():
            if (session := self.get_open_or_new(owner, name)).pk is not None:
                return session
            return self.get_or_create(_get_initial_values(owner, name), address=session.address)[0]


def _is_tenant_user(owner: Owner) -> bool:
    if owner.user is None or not has_tenant_users():
        return False
    return all(site.name != owner.site.name for site in get_tenant_sites(""))


def _get_initial_values(owner: Owner, name: str) -> dict[str, Any]:
    site, host = owner.site
    return {"name": name, "user": owner.user, "visitor": owner.visitor, "site": site, "host": host}


class AgentSession(models.Model):
    """Written through `write_session`, which keeps the row consistent with its turns."""

    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH, blank=True)
    user = UserForeignKey(
        settings.AUTH_USER_MODEL,
        cascade_if_shared,
        null=True,
        blank=True,
        related_name="agent_sessions",
        verbose_name=_("user"),
    )
    visitor = models.CharField(_("visitor"), max_length=32, blank=True, db_index=True)
    site = models.CharField(
        _("site"), max_length=MAX_SITE_LENGTH, blank=True, db_default="", default="", editable=False
    )
    # The Host header, with any port, for host code that runs when no visitor is present.
    host = models.CharField(
        max_length=MAX_SITE_LENGTH, blank=True, db_default="", default="", editable=False
    )
    # The owner, site and name while the session is current, `background_address` while another is,
    # and NULL if it is closed. A unique column works on every database, unlike a condition.
    address = models.CharField(max_length=255, null=True, unique=True, editable=False)  # noqa: DJ001
    agent = models.CharField(_("agent"), max_length=100, blank=True)
    title = models.CharField(_("first message"), max_length=120, blank=True)
    created_at = models.DateTimeField(_("started"), default=timezone.now)
    updated_at = models.DateTimeField(_("last activity"), default=timezone.now, db_index=True)
    closed_at = models.DateTimeField(_("closed"), null=True, blank=True)

    version = models.PositiveIntegerField(default=0, editable=False)
    last_turn = models.PositiveIntegerField(_("turns"), default=0, editable=False)
    # Turn numbers: the last reply to the owner, and the last turn that they have seen.
    last_reply_turn = models.PositiveIntegerField(db_default=0, default=0, editable=False)
    read_turn = models.PositiveIntegerField(db_default=0, default=0, editable=False)
    has_other_unread = models.BooleanField(db_default=False, default=False, editable=False)
    # The token of the run that may write the agent's turns, and whether a stop was requested.
    lease = models.CharField(max_length=32, blank=True, editable=False)
    stopping = models.BooleanField(default=False, editable=False)
    # Turn numbers: the open wait, the queued messages, and the open surface of each placement.
    waiting_on = models.PositiveIntegerField(null=True, editable=False)
    queued = models.JSONField(default=list, editable=False)
    pinned = models.JSONField(default=dict, editable=False)
    # When the lease or the wait expires. A session never has both.
    deadline = models.DateTimeField(null=True, editable=False)

    escalated_at = models.DateTimeField(_("asked for a person"), null=True, blank=True)
    staff = UserForeignKey(
        settings.AUTH_USER_MODEL,
        set_null_if_shared,
        null=True,
        blank=True,
        related_name="+",
        db_index=False,
        verbose_name=_("taken over by"),
    )
    # Until then, a visitor's message reopens the resolved case.
    reopenable_until = models.DateTimeField(null=True, editable=False)

    objects: ClassVar[AgentSessionManager] = AgentSessionManager()
    request: HttpRequest | None = None
    """The argument of `for_request`, with which `present` renders cards."""
    unstored_turns: Sequence[Turn] = ()
    """The turns of a run with `store=False`, whose session has no row."""

    class Meta:
        base_manager_name = "objects"
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        permissions = [("take_over_agentsession", _("Can take over and reply to conversations"))]
        # Partial indexes, because these columns are NULL in most rows.
        indexes = [
            PartialIndex(
                fields=[field],
                name=f"dddk_{field}",
                condition=models.Q((f"{field}__isnull", False)),
            )
            for field in ("deadline", "escalated_at", "staff")
        ] + [models.Index(fields=["site", "updated_at"], name="dddk_session_site")]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stored_values = self._get_editable_values()

    def __getstate__(self) -> dict[str, Any]:
        """Omit `request` from copies and pickles."""
        return {key: value for key, value in super().__getstate__().items() if key != "request"}

    def __str__(self) -> str:
        return self.title or self.name or f"#{self.pk}"

    def save(self, *, update_fields: Iterable[str] | None = None, **kwargs: Any) -> None:
        """Write `update_fields`, or else the editable fields changed since the last load or save.

        A stale instance therefore reverts neither a takeover nor the state of a run.
        """
        if self._state.adding and not (self.site or self.address):
            self.site, self.host = get_active_site()
        if update_fields is not None:
            update_fields = set(update_fields)
        elif not self._state.adding and self.pk is not None:
            changes = self._get_editable_values().items()
            stored = self._stored_values
            update_fields = {name for name, value in changes if stored.get(name, DEFERRED) != value}
        super().save(update_fields=update_fields, **kwargs)
        saved_values = self._get_editable_values(update_fields)
        if update_fields is None:
            return self.mark_values_stored(saved_values)
        # The fields count as changed until the commit, so a retry after a rollback writes them.
        self.mark_values_stored(dict.fromkeys(saved_values, DEFERRED))
        transaction.on_commit(partial(self.mark_values_stored, saved_values), self._state.db)

    def refresh_from_db(
        self,
        using: str | None = None,
        fields: Iterable[str] | None = None,
        from_queryset: models.QuerySet[Self] | None = None,
    ) -> None:
        fields = None if fields is None else set(fields)
        super().refresh_from_db(using, fields, from_queryset)
        self.mark_values_stored(self._get_editable_values(fields))

    def _get_editable_values(self, names: Collection[str] | None = None) -> dict[str, Any]:
        """Return the loaded editable fields in `names` (default: all), keyed by `attname`."""
        values = vars(self)
        return {
            field.attname: values[field.attname]
            for field in self._meta.concrete_fields
            if field.editable and not field.primary_key and field.attname in values
            if names is None or field.name in names or field.attname in names
        }

    def mark_values_stored(self, values: dict[str, Any]) -> None:
        """Record that the row has `values`, keyed by `attname`, so that `save` omits them."""
        # Replaced, never mutated: `copy()` shares the dict between instances.
        self._stored_values = self._stored_values | values

    @property
    def topic(self) -> str:
        """The hub topic on which this session's events are published."""
        return self.address or f"session:{self.pk}"

    @property
    def background_address(self) -> str:
        return f"{BACKGROUND_PREFIX}{self.pk}"

    @property
    def is_current(self) -> bool:
        return self.address not in (None, self.background_address)

    @property
    def has_unread(self) -> bool:
        return self.last_reply_turn > self.read_turn

    @property
    def owner_name(self) -> str:
        return str(self.user or (_("Anonymous") if self.visitor else _("The server")))

    @property
    def acting_user(self) -> Any:
        return self.user or AnonymousUser()

    @property
    def is_overdue(self) -> bool:
        return self.deadline is not None and self.deadline <= timezone.now()

    def set_deadline(self, seconds: float | None) -> None:
        self.deadline = None if seconds is None else timezone.now() + timedelta(seconds=seconds)

    def present(self, surface: Surface | Piece | dict[str, Any], placement: str = "inline") -> Turn:
        """Show `surface` to the owner, now or on their next connection. No run waits for it."""
        return present_to_session(self, surface, placement)

    def notify(self, text: str) -> Turn:
        """Send the plain `text` to the owner, as an unread message that starts no run."""
        return notify_owner(self, text)

    def get_transcript(self) -> list[dict[str, Any]]:
        """Return the messages that the owner was shown, as JSON-serializable data."""
        return build_transcript(self)
