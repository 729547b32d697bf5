"""The check of the Origin header."""

import pytest
from websockets.exceptions import InvalidStatus

from dddk_django.transports.origin import is_own_origin

pytestmark = pytest.mark.database


@pytest.mark.parametrize("allowed_hosts", [["127.0.0.1"], ["*"]])
async def test_handshake_from_a_foreign_origin_is_rejected(visitor, settings, allowed_hosts):
    settings.ALLOWED_HOSTS = allowed_hosts
    for origin in (
        "https://evil.example",
        "http://127.0.0.1:1",
        "http://127.0.0.1.evil.example",
        "null",
        None,
    ):
        with pytest.raises(InvalidStatus, match="403"):
            await visitor.connect_socket(origin=origin)


@pytest.mark.parametrize(
    ("origin", "host", "expected"),
    [
        ("https://shop.example", "shop.example", True),
        ("https://SHOP.example", "Shop.Example", True),
        ("https://www.partner.example", "10.0.0.1:8001", True),
        ("http://localhost:8000", "localhost:8000", True),
        ("http://shop.example", "shop.example", False),
        ("http://www.partner.example", "shop.example", False),
        ("https://notpartner.example", "shop.example", False),
        ("https://rebound.example", "rebound.example", False),
        ("https://shop.example@evil.example", "shop.example", False),
        ("https://[", "shop.example", False),
    ],
)
def test_origin_validation_on_an_https_site(settings, origin, host, expected):
    settings.ALLOWED_HOSTS, settings.SESSION_COOKIE_SECURE = ["shop.example", "localhost"], True
    settings.CSRF_TRUSTED_ORIGINS = ["https://*.partner.example"]
    assert is_own_origin(origin, host) is expected
