import json

from hypothesis import given
from hypothesis import strategies as st

from dddk_django.pubsub.draft_deltas import apply_delta, compute_delta
from dddk_django.pubsub.events import Draft, ToolActivity

steps = st.tuples(
    st.text(max_size=5), st.booleans(), st.sampled_from(["once", "once", "lost", "twice"])
)


@given(st.lists(steps, max_size=20))
def test_delta_reconstructs_the_draft_unless_an_earlier_delta_was_lost(steps):
    sent = received = None
    text, after, is_lossless = "", 0, True
    for appended_text, commit, delivery in steps:
        if commit:
            text, after, is_lossless = "", after + 1, True
        text += appended_text
        draft = Draft(
            "lease", after, text, (ToolActivity("Looking", commit or None),), appended_text
        )
        delta, sent = json.loads(json.dumps(compute_delta(draft, sent))), draft
        assert delta[3] == appended_text
        is_lossless &= delivery != "lost"
        for _ in range({"lost": 0, "once": 1, "twice": 2}[delivery]):
            reconstructed = apply_delta(delta, received)
            assert reconstructed == draft or (reconstructed is None and not is_lossless)
            received = reconstructed or received
