"""The base URL and credentials of OpenAI or of a compatible server."""

from dddk_django.llm.wire.endpoint import BaseEndpoint


class Endpoint(BaseEndpoint):
    default_url = "https://api.openai.com/v1"
    variable_prefix = "OPENAI"
    header_variables = frozendict(
        {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    )
