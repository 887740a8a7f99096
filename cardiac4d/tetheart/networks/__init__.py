"""The networks of TetHeart, each in one implementation for every size."""
