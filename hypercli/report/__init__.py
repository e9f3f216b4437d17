"""One self-contained page about saved runs."""
