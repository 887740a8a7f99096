"""The results folder: written whole or not at all, and read back."""
