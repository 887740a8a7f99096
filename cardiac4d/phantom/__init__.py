"""Synthetic studies with known answers, for the demo and the tests."""
