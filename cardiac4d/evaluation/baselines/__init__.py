"""The methods that the papers compare with, scored beside ours. See docs/comparisons.md."""
