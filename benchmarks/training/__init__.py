"""Times a forward and a backward pass of the ops that a transformer trains with."""
