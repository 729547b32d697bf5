"""Each turn has one tool call with a 1,750-character result, and then a 200-token reply."""

import time

RESULT_LENGTH = 1_750
TOOL_SECONDS = 1.0


def lookup_order(id: str) -> str:
    """Look up an order by its id."""
    lines = (f"Order {id}, item {index}: shipped, arrives on Tuesday." for index in range(100))
    return " ".join(lines)[:RESULT_LENGTH]


def check_stock(warehouse: int) -> str:
    """Ask one warehouse for its stock."""
    time.sleep(TOOL_SECONDS)
    return f"Warehouse {warehouse} has 3."
