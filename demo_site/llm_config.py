"""The demo's model configuration, read from environment variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured


@dataclass(frozen=True)
class LLMConfig:
    name: str = ""
    """The model name, or "" for the rule-based provider."""
    is_local: bool = False
    is_anthropic: bool = False

    @classmethod
    def from_environ(cls, environ: Mapping[str, str]) -> Self:
        name = environ.get("DDDK_MODEL", "").strip()
        if name.startswith("claude") and environ.get("ANTHROPIC_API_KEY"):
            return cls(name, is_anthropic=True)
        base_url = environ.get("OPENAI_BASE_URL", "")
        if not (base_url or environ.get("OPENAI_API_KEY")):
            return cls()
        if not name:
            raise ImproperlyConfigured(
                "OPENAI_API_KEY or OPENAI_BASE_URL is set, but DDDK_MODEL is not. Set DDDK_MODEL"
                " to the name of a model, or unset both to use the rule-based stand-in."
            )
        return cls(name, is_local=urlsplit(base_url).hostname in {"localhost", "127.0.0.1", "::1"})

    @property
    def provider_settings(self) -> dict[str, str]:
        if self.name:
            return {"MODEL": self.name} | ({"API": "messages"} if self.is_anthropic else {})
        return {"MODEL": "stand-in", "BACKEND": "demo_site.fake_llm.RuleBasedProvider"}

    @property
    def timeout(self) -> int:
        # A model on a local CPU can take minutes to return its first token.
        return 600 if self.is_local else 30
