"""`InlineAgent`, which edits the selected text of a form field."""
