"""The parts of the Python runtime, under one name that no function's own module will have."""
