"""Least squares and mixed models, with no starting values. Arrays in, frozen records out."""
