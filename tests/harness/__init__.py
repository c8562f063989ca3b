"""Servers, readers and a driver of the program, for the tests and the benchmarks."""
