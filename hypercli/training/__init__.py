"""Configuration, the training loop, and what is done with a saved run."""
