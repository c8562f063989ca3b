"""Ride events, cleaned, enriched and added up."""
