"""Fake model servers that enforce each provider's request rules and simulate its prompt cache.

They need only the standard library, and answer the official SDKs as well as this package:

    with VendorServer("openai", respond=lambda prompt: FakeReply("Hello.")) as server:
        OpenAI(base_url=server.url, api_key="k").responses.create(model=server.model, input="Hi")
        print(server.billed_input, server.rejections)
"""

from tests.llm.vendors.catalog import VENDORS
from tests.llm.vendors.prompt import Block, Prompt
from tests.llm.vendors.replies import FakeReply
from tests.llm.vendors.server import VendorServer

__all__ = ["VENDORS", "Block", "FakeReply", "Prompt", "VendorServer"]
