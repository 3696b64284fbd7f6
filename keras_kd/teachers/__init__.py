"""Runs frozen teachers, quickly, and stores what they say."""
