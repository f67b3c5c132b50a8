"""Judge the APIs of a user's library on real calls."""
