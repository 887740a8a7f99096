"""Long-axis cines: contouring them, placing them against the stack, and what they add to its heart."""
