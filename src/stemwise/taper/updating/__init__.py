"""A model's mean stem, updated by diameters that were measured part way up standing trees."""
