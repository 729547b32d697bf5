"""Compare the billed input and the waits of libraries, on servers that simulate prompt caches."""

import argparse
import json
import subprocess
import tempfile
from typing import Any
from urllib.parse import urlsplit

from benchmarks.harness import venvs
from benchmarks.harness.processes import build_environment
from benchmarks.harness.report import print_table
from benchmarks.harness.workload import REPLY
from benchmarks.libraries import BASELINE, LIBRARIES
from tests.llm.vendors import FakeReply, VendorServer
from tests.llm.vendors.prompt import count_tokens

# Both bill cached input at a tenth. The second also bills cache writes, at 1.25.
VENDORS = ("openai-legacy", "openai")
WEB_STEP_COUNT = 10
WEB_MEMORY = "The visitor wants to check out. I have completed {} steps, and all went well."


def generate_reply(prompt: Any) -> Any:
    """Act as the model. Its summary has 200 words, which is the most that the request allows."""
    blocks = prompt.conversation
    step = sum(block.kind == "call" for block in blocks)
    if "agent_turn" in prompt.tool_names:
        actions: list[Any] = [{"narrate": f"This is step {step + 1}."}]
        is_last = step + 1 == WEB_STEP_COUNT
        actions += [{"task_finish": True} if is_last else {"tool": "click", "args": {"element": 1}}]
        arguments = {"memory": WEB_MEMORY.format(step), "todos_remaining": ["Continue"]}
        return FakeReply(calls=[("agent_turn", arguments | {"actions": actions})])
    if not prompt.tools or blocks[-1].kind == "result":
        return FakeReply(f"{hash(blocks[-1].text) % 10**6:06} {REPLY}")
    if "suggest_gifts" in prompt.tool_names:
        return FakeReply(calls=[("suggest_gifts", {})])
    number = int(blocks[-1].text.partition("?")[0].rpartition(" ")[2])
    if "check_stock" in prompt.tool_names:
        return FakeReply(calls=[("check_stock", {"warehouse": index}) for index in range(number)])
    return FakeReply(calls=[("lookup_order", {"id": str(number)})])


def run_conversation(
    library: str, vendor: str, messages: list[str], tool_name: str = "lookup_order"
) -> tuple[Any, list[float]]:
    """Return the server, which has each call's usage, and the seconds that each turn took."""
    interpreter = venvs.get_interpreter(LIBRARIES.get(library))
    with VendorServer(vendor, generate_reply) as server, tempfile.TemporaryDirectory() as directory:
        command = [interpreter, "-m", "benchmarks.billing.client", library, server.model, tool_name]
        env = build_environment(urlsplit(server.url).port)
        output = subprocess.check_output([*command, *messages], cwd=directory, env=env, timeout=300)
    return server, json.loads(output.splitlines()[-1])


def measure_billed_input(library: str, vendor: str, turn_count: int) -> float:
    messages = [f"Where is my order {10_000 + index}?" for index in range(turn_count)]
    return float(run_conversation(library, vendor, messages)[0].billed_input)


def measure_concurrency(library: str) -> float:
    """Return the time of a turn with four one-second tool calls, relative to one with one."""
    messages = [f"How many warehouses out of {count}?" for count in (1, 1, 4)]
    _warm_up, one, four = run_conversation(library, VENDORS[0], messages, "check_stock")[1]
    return four / one


def measure_web_cache_share(vendor: str) -> float:
    server, _durations = run_conversation("dddk_web", vendor, ["Check out for me."])
    if len(server.completions) != WEB_STEP_COUNT:
        raise RuntimeError(f"The task took {len(server.completions)} steps.")
    input_tokens = 0
    for completion in server.completions:
        text = completion.prompt.conversation[-1].text
        input_tokens += completion.input_tokens - count_tokens(text[text.index("<page-") :])
    return float(sum(completion.cached_tokens for completion in server.completions) / input_tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    parser.add_argument("--vendors", nargs="+", choices=VENDORS, default=VENDORS)
    args = parser.parse_args()
    libraries, rows = list(dict.fromkeys([*args.libraries, BASELINE])), []
    for vendor in args.vendors:
        for turn_count in (60, 5):
            bills = {name: measure_billed_input(name, vendor, turn_count) for name in libraries}
            cells = [f"{bill / bills[BASELINE]:.3f} ({bill:,.0f})" for bill in bills.values()]
            rows.append([f"Billed input / bare SDK, {turn_count} turns, {vendor}", *cells])
    ratios = [f"{measure_concurrency(name):.2f}" for name in libraries]
    print_table(["", *libraries], [*rows, ["Four read-only tools / one", *ratios]])
    gift_server, _durations = run_conversation("dddk_gift", VENDORS[0], ["A gift, please."])
    rows = [["Model calls before the gift cards", str(len(gift_server.completions))]]
    for vendor in args.vendors:
        label = f"Cached share of a {WEB_STEP_COUNT}-step WebAgent task, snapshots aside, {vendor}"
        rows.append([label, f"{measure_web_cache_share(vendor):.0%}"])
    print_table(["", "dddk"], rows)


if __name__ == "__main__":
    main()
