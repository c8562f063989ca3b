"""Fuzzes the decoders, from inputs that real servers have written."""
