"""Whether rewritten code does in Python what the old code did."""
