"""Quality control: what casts doubt on a result, and what leaves it with no meaning."""
