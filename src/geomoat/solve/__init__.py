"""The methods that solve a Problem, and the choice of a buffer."""
