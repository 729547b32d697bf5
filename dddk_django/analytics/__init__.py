"""Intent recording, and the rollups that the dashboard reads."""
