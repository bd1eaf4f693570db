"""Graphs of ops: a second front end onto the IR, with neither a parser nor a solver."""
