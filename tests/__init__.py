"""Scenario tests: the built program, against real servers and independent readers."""
