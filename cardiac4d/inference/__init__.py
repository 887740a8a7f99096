"""Running and training networks: devices, weights and the training loop."""
