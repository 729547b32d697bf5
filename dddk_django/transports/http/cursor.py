"""The state of an HTTP connection, which the browser holds in encrypted form between requests."""

import secrets
import time
from dataclasses import dataclass, field

from django.core.signing import BadSignature
from pydantic import TypeAdapter, ValidationError

from dddk_django import quotas
from dddk_django.connections.encryption import decrypt_value, encrypt_value
from dddk_django.models import AgentSession
from dddk_django.widget.update_renderer import UpdateRenderer

SLOT_RENEWAL_SECONDS = quotas.CONNECTION_SLOT_SECONDS / 3


@dataclass
class Cursor:
    """It grants no access: every request is authenticated, and must match `fingerprint`."""

    fingerprint: str
    """The session's address and the identity that opened the connection."""
    visitor: str
    user_id: str | None
    connection_id: str = field(default_factory=lambda: secrets.token_hex(8))
    slot_id: int | None = None
    slot_renewed_at: float = 0
    session_id: int | None = None
    version: int | None = None
    """None until the browser has received its first frame."""
    last_turn: int = 0
    last_run_turn: int = 0
    draft_time: float = 0
    """The time at which the last draft that the browser received was current."""
    renderer: UpdateRenderer = field(default_factory=UpdateRenderer)

    @staticmethod
    def from_ciphertext(ciphertext: str) -> Cursor:
        """Raise `BadSignature` unless `ciphertext` is from `to_ciphertext`."""
        try:
            return _cursor_adapter.validate_python(decrypt_value(ciphertext, "cursor"))
        except ValidationError:
            raise BadSignature("The cursor has the fields of another release.") from None

    def to_ciphertext(self) -> str:
        return encrypt_value(self, "cursor")

    def is_at_version(self, session: AgentSession) -> bool:
        return (self.session_id, self.version) == (session.pk, session.version)

    def hold_slot(self, owner: str) -> bool:
        """Acquire a connection slot, or renew it if that is due. Return False if none is free."""
        if (now := time.time()) - self.slot_renewed_at > SLOT_RENEWAL_SECONDS:
            if self.slot_id is None or not quotas.renew_connection_slots([self.slot_id]):
                self.slot_id = quotas.acquire_connection_slot(owner)
            self.slot_renewed_at = now
        return self.slot_id is not None

    def release_slot(self) -> None:
        if self.slot_id is not None:
            quotas.release_connection_slot(self.slot_id)


_cursor_adapter = TypeAdapter(Cursor)
