"""The small CIFAR-100 benchmark."""
