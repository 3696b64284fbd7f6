"""What a model's output predicts: how its labels are read, and how it learns from a teacher."""
