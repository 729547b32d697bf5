"""Authenticated encryption of state that a browser or the database holds between requests."""

import json
from base64 import urlsafe_b64encode
from dataclasses import fields
from typing import Any

from django.core.signing import BadSignature
from django.utils.crypto import salted_hmac
lazy from cryptography.fernet import Fernet, InvalidToken


def _build_cipher(secret: str) -> Fernet:
    digest = salted_hmac("dddk_django.encryption", secret, algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(digest))


def _get_field_values(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def encrypt_value(value: object, secret: str) -> str:
    """Encrypt `value` as JSON, under a key that is derived from `SECRET_KEY` and `secret`.

    A dataclass becomes an object, which the reader validates.
    """
    text = json.dumps(value, default=_get_field_values, ensure_ascii=False, separators=(",", ":"))
    return _build_cipher(secret).encrypt(text.encode(errors="surrogatepass")).decode()


def decrypt_value(ciphertext: str, secret: str, max_age: int | None = None) -> Any:
    """Raise `BadSignature` for another key or an expired `max_age`."""
    try:
        return json.loads(_build_cipher(secret).decrypt(ciphertext, max_age))
    except (InvalidToken, ValueError) as error:
        raise BadSignature(f"The value cannot be decrypted: {error!r}") from None
