"""TetHeart: cine MRI to a beating heart."""
