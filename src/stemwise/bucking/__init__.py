"""Cutting stems into logs."""
