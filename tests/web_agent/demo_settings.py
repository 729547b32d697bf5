"""The demo site's settings, with a scripted model and a WebAgent as the delegate."""

from demo_site.settings import *  # noqa: F403

DDDK = DDDK | {  # noqa: F405
    "LLM": {"default": {"BACKEND": "tests.web_agent.demo_script.PurchaseModel"}},
    "AGENTS": DDDK["AGENTS"] | {"support": "tests.web_agent.demo_script.support_agent"},  # noqa: F405
}
