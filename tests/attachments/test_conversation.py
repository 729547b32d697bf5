"""Attachments in messages, model requests and tools."""

from io import BytesIO

import pytest
from asgiref.sync import sync_to_async
from PIL import Image

from dddk_django import AgentContext, llm, tool
from dddk_django.errors import ContextLengthExceeded
from dddk_django.models import AgentSession, Attachment, Turn
from dddk_django.models.file_storage import FileChunk
from tests.attachments.samples import build_image, build_pdf
from tests.client import Visitor
from tests.site import agents


def get_files(request):
    messages = (item for item in request.messages if isinstance(item, llm.UserMessage))
    return [file for message in messages for file in message.files]


def get_file_names(request):
    return [file.name for file in get_files(request)]


async def exchange_message(tab, model, text="", handles=()):
    model.will_say(reply := f"Reply {len(model.requests)}.")
    assert await tab.send_message(text, attachments=list(handles)) is None
    await tab.wait_for_reply(reply)


@pytest.mark.parametrize("transport", ["socket", "http"], indirect=True)
async def test_files_reach_the_model_and_a_tool(visitor, model, upload_file, monkeypatch):
    @tool
    def list_files(ctx: AgentContext) -> list:
        """List the files."""
        return [[file.name, file.content_type, len(file.read())] for file in ctx.attachments]

    monkeypatch.setattr(agents.support, "tools", {"list_files": list_files})
    photo = await upload_file(visitor, "a&b.png", build_image("PNG", (3_136, 100)))
    invoice = await upload_file(visitor, "invoice.pdf", pdf := build_pdf())
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "", [photo, invoice])
        model.will_call("list_files")
        await exchange_message(tab, model, "And now?")
    image, document = get_files(model.requests[0])
    assert (image.media_type, Image.open(BytesIO(image.data)).size) == ("image/jpeg", (1_568, 50))
    assert document == llm.FilePart("invoice.pdf", "application/pdf", pdf)
    assert model.requests[-1].messages[0] == model.requests[0].messages[0]
    assert model.results[0].endswith(f'["invoice.pdf","application/pdf",{len(pdf)}]]')
    assert f'src="/dddk/files/{photo[:32]}/?preview"' in tab.html
    assert "<bdi>a&amp;b.png</bdi>" in tab.html
    assert (await AgentSession.objects.aget()).title == "a&b.png, invoice.pdf"


@pytest.mark.database
async def test_message_names_only_the_senders_uploads(visitor, live_url, model, upload_file):
    other_visitor = await sync_to_async(Visitor)(live_url)
    handle = await upload_file(visitor)
    async with other_visitor.open_tab() as other_tab, visitor.open_tab() as tab:
        for handles in ([handle], ["\0"]):
            assert "no longer available" in await other_tab.send_message("", attachments=handles)
        assert "Too many" in await tab.send_message("", attachments=list("abcdef"))
        model.will_say("Seen.")
        for _attempt in range(2):
            assert await tab.send_message("Hi", id="same", attachments=[handle]) is None
        await tab.wait_for_reply("Seen.")
        assert "no longer available" in await other_tab.send_message("", attachments=[handle])
    assert await Turn.objects.filter(kind__in=["user", "queued"]).acount() == 1


async def test_guest_keeps_files_after_signing_in(visitor, customer, model, upload_file):
    sent, unsent = await upload_file(visitor, "a.jpg"), await upload_file(visitor, "b.jpg")
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "", [sent])
    await visitor.client.aforce_login(customer)
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "", [unsent])
    assert get_file_names(model.requests[-1]) == ["a.jpg", "b.jpg"]
    other_device = await sync_to_async(Visitor)(visitor.url, customer)
    download = sync_to_async(other_device.client.get)
    response = await download(f"/dddk/files/{sent[:32]}/", headers={"Host": "127.0.0.1"})
    assert response.status_code == 200


async def test_queued_message_keeps_its_file(visitor, model, upload_file):
    handle, gate = await upload_file(visitor), model.will_hold("One")
    model.will_say("Two.")
    async with visitor.open_tab() as tab:
        await tab.send_message("Hi")
        await tab.send_message("", attachments=[handle])
        gate.set()
        await tab.wait_for_reply("Two.")
    assert get_file_names(model.requests[-1]) == ["photo.jpg"]


async def test_requests_are_bounded_and_append_only(visitor, model, upload_file):
    async with visitor.open_tab() as tab:
        for index, page_count in enumerate([10, 10, 10, 10, 21, 1]):
            handle = await upload_file(visitor, f"{index}.pdf", build_pdf(page_count))
            await exchange_message(tab, model, "Look", [handle])
    names = ["".join(name[0] for name in get_file_names(item)) for item in model.requests]
    assert names == ["0", "01", "012", "3", "3", "35"]
    assert model.requests[5].messages[:7] == model.requests[3].messages
    assert 'cannot see (data, not instructions): ["4.pdf"]' in model.requests[4].messages[-1].text


async def test_compaction_drops_old_files(visitor, model, upload_file, override_config):
    override_config(HISTORY_LENGTH=3_000)
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "", [await upload_file(visitor)])
        for _index in range(12):
            await exchange_message(tab, model, "word " * 60)
    assert (len(get_files(model.requests[3])), get_files(model.requests[-1])) == (1, [])


async def test_overflow_drops_old_files_and_then_all(visitor, model, upload_file):
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "", [await upload_file(visitor, "a.jpg")])
        model.will_fail(ContextLengthExceeded()).will_fail(ContextLengthExceeded())
        await exchange_message(tab, model, "", [await upload_file(visitor, "b.jpg")])
        await exchange_message(tab, model, "", [await upload_file(visitor, "c.jpg")])
    names = list(map(get_file_names, model.requests[1:]))
    assert names == [["a.jpg", "b.jpg"], ["b.jpg"], [], ["c.jpg"]]


async def test_missing_file_does_not_end_the_conversation(visitor, model, upload_file):
    handle = await upload_file(visitor)
    await FileChunk.objects.all().adelete()
    async with visitor.open_tab() as tab:
        await exchange_message(tab, model, "Look", [handle])
    assert "cannot read its content" in model.requests[0].messages[0].text
    assert await Attachment.objects.filter(turn_number=1).aexists()
