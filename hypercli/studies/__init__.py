"""Many runs at once: searches for settings, and the papers' experiments."""
