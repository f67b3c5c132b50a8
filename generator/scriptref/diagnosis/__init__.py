"""Every fault in a user's model, each at its line and with its topic."""
