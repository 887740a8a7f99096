"""The heart model: one template, and fitting it to contours over a beat."""
