"""What each release had, and what changed between two releases, catalogs or targets."""
