"""The parts of `bench/reproduce.py`."""
