"""The search for calls that compile and then do something else than in Python."""
