"""The `DDDK` setting, validated once and read again after `override_settings`."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.utils.functional import Promise
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError


class ConfigSection(BaseModel):
    model_config = ConfigDict(
        alias_generator=str.upper,
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        hide_input_in_errors=True,  # The input may be an API key.
        defer_build=True,
    )


class PricesConfig(ConfigSection):
    """The price of a million tokens, in the host's currency."""

    input: Decimal
    output: Decimal | None = None
    cached_input: Decimal | None = None
    cache_write: Decimal | None = None


class LLMConfig(ConfigSection):
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(None, repr=False)
    api: Literal["chat", "responses", "messages"] | None = None
    options: dict[str, Any] = {}
    prices: PricesConfig | None = None
    backend: str | None = None
    context_tokens: PositiveInt | None = None
    fallback: str | None = None


class WidgetConfig(ConfigSection):
    """Defaults for the arguments of the `dddk_widget` tag."""

    title: str | Promise | None = None
    greeting: str | Promise | None = None
    starters: list[str | Promise] = []
    note: str | Promise | None = None


class PaletteConfig(ConfigSection):
    sitemap: dict[str, str | Promise] | str | None = None
    """Titles by URL name or path, or the dotted path of a function that returns them."""


class LimitsConfig(ConfigSection):
    message_length: PositiveInt = 8_000
    frame_size: PositiveInt = 256_000
    messages_per_minute: PositiveInt = 30
    anonymous_messages_per_minute: PositiveInt = 1_200
    anonymous_tokens_per_day: PositiveInt = 10_000_000
    tokens_per_guest_per_day: PositiveInt | None = None
    """None derives the budget from `anonymous_tokens_per_day`."""
    tokens_per_user_per_day: PositiveInt = 5_000_000
    sockets_per_owner: PositiveInt = 20
    tool_result_length: PositiveInt = 20_000
    tool_seconds: PositiveFloat = 30
    reply_length: PositiveInt = 60_000


class SupportConfig(ConfigSection):
    notify: list[str] | None = None
    """None selects `settings.MANAGERS`."""
    office_hours: dict[str, Any] | str | Promise | None = None
    from_email: str | None = None
    email_delay_seconds: float = Field(30, ge=0)
    base_url: str | None = Field(None, pattern=r"^https?://[^/\s]+/?$")
    """The origin of emailed links. None selects that of the conversation."""


class AttachmentsConfig(ConfigSection):
    storage: str | None = None
    """An alias in `STORAGES`."""
    max_size: PositiveInt = 20 * 2**20
    types: list[str] = ["image/*", "application/pdf"]
    max_files: PositiveInt = 5
    bytes_per_day: PositiveInt = 200_000_000
    anonymous_bytes_per_day: PositiveInt = 2_000_000_000


class Config(ConfigSection):
    llm: dict[str, LLMConfig] = {}
    agents: dict[str, str] = {}
    knowledge: dict[str, str] = {}
    pieces: dict[str, str] = {}
    image_hosts: list[str] = []
    widget: WidgetConfig = Field(default_factory=WidgetConfig)
    palette: PaletteConfig = Field(default_factory=PaletteConfig)
    limits: LimitsConfig = Field(default_factory=LimitsConfig)
    support: SupportConfig = Field(default_factory=SupportConfig)
    attachments: AttachmentsConfig = Field(default_factory=AttachmentsConfig)
    site_resolver: str | None = None
    """The dotted path of a function that returns a request's site. The default is its host name."""
    admin_sites: str | None = None
    """The dotted path of a function that returns the sites that a request's user may see."""
    history_length: PositiveInt = 48_000
    approval_seconds: PositiveFloat = 3_600
    retention_days: PositiveInt | None = None
    lease_seconds: PositiveFloat = 30
    poll_seconds: PositiveFloat = 2
    tool_threads: PositiveInt = 32
    trace_content: bool = False


def cache_until_setting_changed[Loader: Callable[..., Any]](load: Loader) -> Loader:
    """Cache the results of `load` until `setting_changed` is sent."""
    cached: Any = cache(load)
    setting_changed.connect(lambda **kwargs: cached.cache_clear(), weak=False)
    return cached  # type: ignore[no-any-return]


def parse_settings() -> Config:
    return Config.model_validate(getattr(settings, "DDDK", {}))


@cache_until_setting_changed
def get_config() -> Config:
    try:
        return parse_settings()
    except ValidationError as error:
        raise ImproperlyConfigured(f"The DDDK setting is not valid. {error}") from None
