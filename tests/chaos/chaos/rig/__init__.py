"""Real processes, and the ways to break them. Knows no saga."""
