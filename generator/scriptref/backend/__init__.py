"""What uses torch itself: its private APIs, the routes to a file, and comparing results."""
