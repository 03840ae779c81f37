"""The three steps of `inventory`: reading, computing and describing."""
