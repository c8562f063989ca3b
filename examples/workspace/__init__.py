"""Blocks of many shards in one table."""
