import keras
import numpy as np

from keras_kd.graph.layers import private_copy


class Unregistered(keras.Layer):
    def call(self, x):
        return 2 * x


def test_a_copy_keeps_custom_layers_and_tells_a_layer_from_the_operation_of_its_name():
    x = keras.Input((2,))
    model = keras.Model(x, keras.layers.Add()([x, Unregistered()(x)]) + x)
    np.testing.assert_array_equal(private_copy(model)(np.ones((1, 2))), [[4, 4]])
