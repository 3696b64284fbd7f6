from typing import Any

import keras

from keras_kd.graph.layers import all_layers


def with_loss_scaling(optimizer: Any, student: keras.Model) -> Any:
    """Keras would look at the distiller's own policy, which is always float32."""
    is_half = any(layer.dtype_policy.name == "mixed_float16" for layer in all_layers(student))
    if is_half and optimizer and not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return keras.optimizers.LossScaleOptimizer(optimizer)
    return optimizer
