import re

import pytest
from junitparser import JUnitXml

from dddk_django.llm import provider_for

SCRIPTED = {"BACKEND": "dddk_django.testing.ScriptedModel"}
CASE = "{name: Greets, steps: [{say: Hi, expect: {text: hello}}]}"


def get_row(output, name):
    return re.split(r"\s{2,}", re.search(rf"^{name}  .*", output, re.MULTILINE)[0].strip())[1:]


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("tools: [lookup_order: {id: 2}]", 'lookup_order({"id":2}), got lookup_order({"id": "1"})'),
        ("tools: []", "tools: expected no call, got lookup_order"),
        ("no_tools: lookup_order", "no_tools: expected no lookup_order, got lookup_order"),
        ("options: g1", "options: expected 'g1', got none"),
        ("sources: Returns", "sources: expected 'Returns', got none"),
        ("text: late", "text: expected 'late', got 'Shipped.'"),
        ("no_text: ship", "no_text: expected no 'ship', got 'Shipped.'"),
        ("pattern: ^x", "pattern: expected /^x/, got 'Shipped.'"),
        ("handover: yes", "handover: expected true, got false"),
        ("wait: approval", "wait: expected approval, got none"),
        ("text: shipped", "lookup_order was called, but neither `tools` nor `results`"),
    ],
)
def test_failure_says_what_was_expected_and_what_happened(
    evaluate, model, customer, expect, message
):
    model.will_call("lookup_order", id="1").will_say("Shipped.")
    outcome = evaluate(f"{{name: A, user: customer, steps: [{{say: Hi, expect: {{{expect}}}}}]}}")
    assert outcome.exit_code == 1
    assert message in outcome.output


def test_errors_do_not_end_the_evaluation(evaluate, model):
    model.will_say("Hello.").will_say("Hello.")
    outcome = evaluate(
        f"- {{name: A, user: nobody, steps: [say: Hi]}}\n- {CASE}\n"
        "- {name: C, steps: [say: Hi, approve: yes]}"
    )
    assert "user: the database has no user 'nobody'" in outcome.output
    assert "step 2: cannot approve: True. The agent has asked nothing" in outcome.output
    assert get_row(outcome.output, "Pass rate") == ["1/3 (33%)"]


def test_models_are_compared_without_fallback(evaluate, override_config, tmp_path):
    prices = {"INPUT": 1_000_000, "OUTPUT": 0}
    llm = {"a": SCRIPTED | {"PRICES": prices}, "b": SCRIPTED | {"FALLBACK": "a"}}
    override_config(LLM=llm)
    provider_for("a").otherwise = "Hello."
    provider_for("b").will_say("Hello.").will_say("\x1b[2J\0<").will_fail()
    path = tmp_path / "out" / "junit.xml"
    options = ["--llm=a", "--llm=b", "--repeat=3", "--concurrency=1", f"--junit={path}"]
    output = evaluate(CASE, *options).output
    assert len(provider_for("a").requests) == 3
    assert get_row(output, "Greets") == get_row(output, "Pass rate") == ["3/3 (100%)", "1/3 (33%)"]
    assert get_row(output, "Passed every repeat") == ["1/1 (100%)", "0/1 (0%)"]
    assert get_row(output, "Cost") == [f"{get_row(output, 'Input tokens')[0]}.000000", "no PRICES"]
    assert "\x1b" not in output
    suites = JUnitXml.fromfile(str(path))
    counts = [(suite.name, suite.tests, suite.failures, suite.errors) for suite in suites]
    assert counts == [("a", 3, 0, 0), ("b", 3, 1, 1)]


def test_judge_keeps_its_own_model(evaluate, override_config):
    override_config(LLM={"judge": SCRIPTED, "new": SCRIPTED})
    provider_for("new").will_say("Go away.")
    judge = provider_for("judge").will_say("?").will_say('{"reason": "Rude.", "passed": false}')
    outcome = evaluate("{name: A, steps: [{say: Hi, expect: {rubric: Polite}}]}", "--llm=new")
    assert "rubric: expected 'Polite', and the judge said 'Rude.'" in outcome.output
    assert "Go away." in judge.requests[0].messages[0].text


def test_interrupt_reports_the_finished_runs(evaluate, model, monkeypatch):
    def raise_interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", raise_interrupt)
    model.will_say("Hello.").will_hold()
    outcome = evaluate(CASE, "--repeat=3", "--concurrency=1")
    assert (outcome.exit_code, outcome.error) == (130, "Interrupted after 1 of 3 runs.")
    assert get_row(outcome.output, "Pass rate") == ["1/1 (100%)"]


def test_runs_are_concurrent(evaluate, model):
    gate = model.will_hold(rest="Hello.")
    original_stream = model.will_say("Hello.").stream

    def release_on_second_request(request):
        if model.requests:
            gate.set()
        return original_stream(request)

    model.stream = release_on_second_request
    assert evaluate(CASE, "--repeat=2").exit_code == 0
