"""The frame with which the palette searches the agent's knowledge base."""

from typing import Literal

from pydantic import Field

from dddk_django.connections.connection import Connection
from dddk_django.connections.frames import ClientFrame
from dddk_django.templating import render_to_string
lazy from dddk_django.knowledge.base import get_index_spec, prepare_search

PASSAGE_COUNT, PAGE_COUNT = 20, 5


class HelpSearchFrame(ClientFrame):
    """The response is `{"help": html, "query": query}`."""

    type: Literal["help_search"]
    query: str = Field(max_length=200)


async def handle_help_search(frame: HelpSearchFrame, connection: Connection) -> None:
    def render_results() -> str:
        session, caller = connection.client.authenticate_frame(frame)
        if not (alias := getattr(caller.agent, "knowledge", None)):
            return ""
        search = prepare_search(get_index_spec(alias), frame.query, caller.build_context(session))
        # Lexical, because no quota limits what keystrokes would spend on embeddings.
        results = search.find_results(PASSAGE_COUNT, is_lexical=True)
        pages = {result.url: result.title or result.url for result in results if result.url}
        context = {"pages": list(pages.items())[:PAGE_COUNT]}
        return render_to_string("dddk_django/palette/help.html", context)

    html = await connection.client.executors.run_host_code(render_results)
    await connection.send_frame({"help": html, "query": frame.query})
