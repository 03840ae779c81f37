"""Answers that are kept: those that a user has saved, and those of the standard exports."""
