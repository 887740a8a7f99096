"""What training either method needs: the loop, its optimiser, and random draws."""
