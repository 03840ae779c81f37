"""From files and data frames to checked tables."""
