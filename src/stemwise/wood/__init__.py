"""Wood properties from non-destructive tests."""
