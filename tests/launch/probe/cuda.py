"""Each "kernel" returns what the stand-in compiler gives as its PTX."""


def first():
    return "ptx of first"


def second():
    return "ptx of second"
