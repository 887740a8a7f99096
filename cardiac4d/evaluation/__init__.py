"""Measuring accuracy and speed. Nothing in the main path imports this."""
