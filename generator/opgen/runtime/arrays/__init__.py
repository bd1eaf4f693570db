"""The kinds of array that ops take: how each is read, allocated and ordered on a stream."""
