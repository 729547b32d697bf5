import re
from html import unescape

import pytest
from django.contrib.auth.models import Permission
from django.utils.html import strip_tags

from dddk_django import AgentSession, TaskAgent
from dddk_django.models.knowledge import KnowledgeAnswer
from dddk_django.runs.session_control import rate_reply

ADMIN = "/admin/dddk_django"
agent = TaskAgent(system_prompt="", knowledge="help")


def get_own_site(request):
    return ["a.example"]


def ask_question(model, question, reply="I do not know.", site=""):
    model.will_say(reply)
    session = AgentSession.objects.create(site=site)
    agent.ask(question, session=session)
    session.refresh_from_db()
    return session


def get_section(client):
    html = client.get(f"{ADMIN}/dashboard/").text
    return re.search(r'<section aria-labelledby="dddk-knowledge".*?</section>', html, re.S)[0]


def get_rows(section):
    rows = re.findall(r'<th scope="row">(.*?)</tr>', section, re.S)
    return [" ".join(strip_tags(row.replace("<td>", " ")).split()) for row in rows]


@pytest.mark.database
def test_staff_close_a_gap_by_writing_an_answer(
    policies, model, admin_client, django_capture_on_commit_callbacks
):
    questions = ["Is there a student <b>discount</b>?"] + ["Do you offer gift wrapping?"] * 2
    for question in [*questions, "do you OFFER gift wrap", "Gift wrapping?"]:
        ask_question(model, question)
    for is_positive in (True, True, False):
        session = ask_question(model, "Can I return it?", "Yes [1].")
        rate_reply(session, 2, is_positive)
    section = get_section(admin_client)
    assert get_rows(section) == [
        "Do you offer gift wrapping? 4 Write an answer",
        "Is there a student &lt;b&gt;discount&lt;/b&gt;? 1 Write an answer",
        "Returns 3 2 1",
    ]
    transcript = admin_client.get(f"{ADMIN}/agentsession/{session.pk}/change/").text
    assert "Retrieved passages · 1" in transcript
    assert "opened grinder within 30 days" in transcript

    add_url = unescape(re.search(r'class="addlink" href="([^"]*)"', section)[1])
    data = admin_client.get(add_url).context["adminform"].form.initial
    data |= {"answer": "Wrapping is free.", "is_published": "on"}
    assert "Enter a path" in admin_client.post(add_url, data | {"url": "javascript:x"}).text
    with django_capture_on_commit_callbacks(execute=True):
        assert admin_client.post(add_url, data).status_code == 302
    assert "wrapping" not in get_section(admin_client)
    assert "try/" in admin_client.get(f"{ADMIN}/knowledgeanswer/").text
    page = admin_client.get(f"{ADMIN}/knowledgeanswer/try/", {"question": "gift wrap"})
    assert [result.text for result in page.context["results"]] == ["Wrapping is free."]


def test_staff_see_and_write_only_for_their_sites(policies, model, admin_client, override_config):
    override_config(ADMIN_SITES=f"{__name__}.get_own_site")
    ask_question(model, "Own vouchers?", site="a.example")
    ask_question(model, "Foreign coupons?", site="b.example")
    KnowledgeAnswer.objects.create(
        question="Coupons", answer="Foreign", knowledge_base="help", site="b.example"
    )
    assert get_rows(get_section(admin_client)) == ["Own vouchers? a.example 1 Write an answer"]
    assert "Coupons" not in admin_client.get(f"{ADMIN}/knowledgeanswer/").text
    for site in ("", "b.example"):
        data = {"question": "Coupons", "answer": "A", "knowledge_base": "help", "site": site}
        assert (
            "site"
            in admin_client.post(f"{ADMIN}/knowledgeanswer/add/", data).context["adminform"].errors
        )
        assert "Foreign" not in admin_client.get(f"{ADMIN}/knowledgeanswer/try/", data).text


def test_trying_a_question_needs_a_permission(policies, client, django_user_model):
    client.force_login(user := django_user_model.objects.create_user("clerk", is_staff=True))
    assert client.get(f"{ADMIN}/knowledgeanswer/try/").status_code == 403
    user.user_permissions.add(Permission.objects.get(codename="view_knowledgeanswer"))
    assert client.get(f"{ADMIN}/knowledgeanswer/try/").status_code == 200
