"""The write path of a session's log, and the questions and surfaces in it."""
