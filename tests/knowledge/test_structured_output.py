import pytest

from dddk_django import TaskAgent
from tests.knowledge.conftest import POLICIES


@pytest.mark.parametrize("store", [True, False])
def test_array_in_a_structured_answer_is_not_a_citation(create_base, model, store):
    create_base(lambda: POLICIES)
    model.will_say(answer := '{"days": [1], "lines": [[1, 2], [30]]}')
    agent = TaskAgent(system_prompt="", knowledge="help")
    *_, chunk = agent.stream_ask("Can I return a grinder?", output_type=dict, store=store)
    assert "within 30 days" in model.requests[0].messages[0].text
    assert (chunk.text, chunk.output) == (answer, {"days": [1], "lines": [[1, 2], [30]]})
