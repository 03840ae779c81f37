"""Any formula fitted to a table."""
