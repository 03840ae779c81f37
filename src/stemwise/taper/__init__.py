"""Stem profiles and everything that follows from a diameter."""
