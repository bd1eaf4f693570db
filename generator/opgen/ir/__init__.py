"""The expression graph that every op is checked into."""
