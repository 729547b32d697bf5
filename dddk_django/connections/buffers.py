"""Passes values between processes through the database. Only a holder of `secret` can read them."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.core.signing import BadSignature
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dddk_django.connections.encryption import decrypt_value, encrypt_value
from dddk_django.models.buffers import TransportBuffer


def _get_expiry(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


@dataclass(frozen=True, slots=True)
class Buffer:
    secret: str = field(repr=False)

    @property
    def key(self) -> str:
        return salted_hmac("dddk_django.buffer", self.secret, algorithm="sha256").hexdigest()

    @property
    def rows(self) -> QuerySet[TransportBuffer]:
        return TransportBuffer.objects.filter(key=self.key, expires_at__gt=timezone.now())

    def append_value(self, value: object, lifetime_seconds: float) -> None:
        ciphertext, expires_at = encrypt_value(value, self.secret), _get_expiry(lifetime_seconds)
        TransportBuffer.objects.create(key=self.key, ciphertext=ciphertext, expires_at=expires_at)

    def replace_value(self, value: object, lifetime_seconds: float) -> bool:
        """Return False if the buffer was deleted, has expired or never existed."""
        ciphertext, expires_at = encrypt_value(value, self.secret), _get_expiry(lifetime_seconds)
        return bool(self.rows.update(ciphertext=ciphertext, expires_at=expires_at))

    def read_values(self, *, delete: bool = False) -> list[Any]:
        """Return the values, oldest first. With `delete`, delete the rows that were read."""
        ciphertexts, values = dict(self.rows.values_list("pk", "ciphertext")), []
        for _pk, ciphertext in sorted(ciphertexts.items()):
            with suppress(BadSignature):  # Another release wrote it.
                values.append(decrypt_value(ciphertext, self.secret))
        if delete and ciphertexts:
            TransportBuffer.objects.filter(pk__in=ciphertexts).delete()
        return values

    def delete_values(self) -> None:
        self.rows.delete()
