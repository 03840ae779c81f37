"""Stand totals and their error."""
