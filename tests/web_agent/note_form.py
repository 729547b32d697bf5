"""A one-field form that the approval tests share."""

from tests.web_agent.scripted_model import build_action

NOTE_FIELD = "<label>Note <input name=note value=Hello></label>"
FORM = f"<form method=post action='/save/'>{NOTE_FIELD}<button>Save</button></form>"
FRAGMENT_URL = "/save/?fragment"
ON_CHANGE_SCRIPT = """<script>const field = document.querySelector("input");
field.addEventListener("change", () => {%s})</script>"""
FILL_NOTE = build_action("fill_input", "Note", value="Hello")
