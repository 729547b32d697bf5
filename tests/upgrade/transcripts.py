"""The text that each stored conversation shows, in order, by session name."""

from html import unescape

TRANSCRIPT_TEXT = {
    "tools": [
        *("Where is my café order? 注文", "Let me check.", "<strong>shipped</strong>"),
        *("Balance: 250 points", "Theme set."),
    ],
    "palette": ["Number: 1001", "shipped", "Number: 9999", "Order 9999 does not exist."],
    "approvals": [
        *("Cancel order 2001", "Approve", "Handled order 2001.", "Cancel order 2002", "Decline"),
        *("Handled order 2002.", "Cancel order 2003", "I meant order 2004"),
    ],
    "questions": [
        *(
            "I need a gift",
            "Which shipping?",
            "Standard",
            "Which gift?",
            "Kettle",
        ),
        "The gift is ordered.",
    ],
    "closed": ["Ship my teapot", "Which shipping?"],
    "pushed": ["Welcome back.", "Spring sale", "Which gift?", "A kettle it is.", "Which gift?"],
    "interruptions": [
        *("The invoice is ready.", "The receipt is ready.", "The warranty"),
        *("You stopped this reply.", "Returns are", "something went wrong", "Returns are free."),
    ],
    "staff": [
        *("My parcel is damaged", "Our team has been notified.", "Sam has joined"),
        *("A replacement ships today.", "Thank you", "Sam has handed you back"),
    ],
    "taken_over": ["I want a refund", "Staff are told.", "Sam has joined"],
    "delegation": [
        *("Reorder for me", "I will press Reorder.", "Go ahead with “Reorder”?", "(private)"),
        *("Reordered.", "The reorder is placed."),
    ],
    "abandoned": ["Open my basket", "This reply was interrupted."],
    "python_api": ["Summarize the orders", "Twelve orders today."],
    "open_surface": ["Help me, please", "Gift note", "Which gift?", "Grinder"],
    "open_choice": ["Help me, please", "Which shipping?", "Express"],
    "open_approval": ["Help me, please", "Cancel order", "3001"],
    "open_form": ["Help me, please", "Callback", "555-0100"],
    "open_page": ["Reorder my mug", "I will press Reorder."],
    "open_reply": ["Reorder my mug", "Which mug?"],
    "open_delegated_approval": ["Reorder for me", "Go ahead with “Reorder”?", "/reorder/"],
    "leased": ["List my orders", "Only the recent ones"],
}
ADMIN_ONLY_TEXT = {
    "tools": ["get_order", "Order 9999 does not exist.", "set_theme", "The theme is dark."],
    "questions": ["Congratulations", "555-0101"],
    "staff": ["Damaged parcel"],
}


def assert_text_in_order(html, expected_fragments):
    remaining_html = unescape(html)
    for fragment in expected_fragments:
        assert fragment in remaining_html, f"{fragment!r} of {expected_fragments} is missing."
        remaining_html = remaining_html.partition(fragment)[2]
