"""The syntax of other languages, each piece with what a spec says instead.

A rule looks at one word of text that the grammar has refused. It matches only what is never valid.
"""
