"""Turns files, Python values and other libraries' objects into the text of a model."""
