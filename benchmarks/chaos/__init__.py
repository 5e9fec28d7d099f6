"""Mixed runs through real worker processes, while the workers and the network fail."""
