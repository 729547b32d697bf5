import pytest

from benchmarks.faults import run_trial


@pytest.mark.timeout(400)
async def test_no_fault_loses_repeats_strands_or_leaks_anything():
    faults, survived = await run_trial(
        seed=1, conversations=24, rounds=1, interval=1.5, lease=4, transport="mixed"
    )
    assert faults == dict.fromkeys(faults, 0)
    assert survived["Messages acknowledged"] >= 24
    assert survived["Connections opened"] > 30
