"""Training TetHeart. Past the cache, this needs only torch and numpy."""
