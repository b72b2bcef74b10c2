"""What the tests share: builders of inputs, real clients, and brute-force answers."""
