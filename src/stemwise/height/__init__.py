"""Height-diameter models."""
