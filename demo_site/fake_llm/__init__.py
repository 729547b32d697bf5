"""A rule-based model provider, so that the demo runs without an API key.

`rules.RULES` selects a script by matching the last user message. A script holds no shop data: it
yields tool calls, receives their results and returns the reply. `web_agent` and `inline_agent`
handle the requests of those two agent types.
"""

from demo_site.fake_llm.provider import RuleBasedProvider

__all__ = ["RuleBasedProvider"]
