"""Whole runs, from data to an exported student."""
