"""Chainlit with AsyncOpenAI and stream_token. Omitting its data layer and tool steps favours it."""

import chainlit as cl

from benchmarks.harness.peers.sdk_loop import stream_turn


@cl.on_chat_start
async def start_chat() -> None:
    cl.user_session.set("messages", [])


@cl.on_message
async def handle_message(message: cl.Message) -> None:
    messages = cl.user_session.get("messages")
    messages.append({"role": "user", "content": message.content})
    reply = cl.Message(content="")
    async for token in stream_turn(messages):
        await reply.stream_token(token)
    await reply.send()
