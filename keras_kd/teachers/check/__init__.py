"""Scores each teacher as the distiller feeds it, and looks for the cause where one fails."""
