"""The `keras-kd` command. It parses arguments and prints."""
