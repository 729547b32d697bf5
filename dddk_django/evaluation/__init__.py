"""`dddk_eval`: case files, their execution in memory, and the reports."""
