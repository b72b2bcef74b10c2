"""One module per command. Each has `run(inputs, settings)`, and the Python function of the same purpose."""
