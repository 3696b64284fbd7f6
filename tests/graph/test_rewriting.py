import keras
import numpy as np
import pytest
from keras import layers

import keras_kd as kd
from keras_kd.graph.folding import fold_batch_norm
from keras_kd.graph.fusing import fuse_batch_norm
from keras_kd.graph.layers import all_layers
from keras_kd.graph.taps import find_taps
from keras_kd.graph.tracing import trace
from tests.helpers import assert_same_weights, images

pytestmark = pytest.mark.core


def run(graph, x, training=False):
    return graph.run({graph.inputs: keras.ops.array(x)}, graph.outputs, training)


def test_taps_are_the_stem_and_the_end_of_each_stage():
    graph = trace(kd.models.resnet8())
    names = [graph.producers()[tap].name for tap in find_taps(graph, [graph.outputs])]
    assert names == ["stem_out", "stage1_block1_out", "stage2_block1_out", "stage3_block1_out"]


def test_folding_keeps_the_outputs_and_spares_what_it_cannot_fold():
    x = keras.Input((8, 8, 3))
    norm = layers.BatchNormalization
    y = norm()(layers.DepthwiseConv2D(3, depth_multiplier=2)(norm()(layers.Conv2D(4, 3)(x))))
    y = norm(name="after_relu")(layers.Conv2D(4, 1, activation="relu")(y))
    forked = layers.Conv2D(4, 1)(y)
    y = layers.Flatten()(norm(name="on_a_fork")(forked) + forked)
    model = keras.Model(x, norm(scale=False)(layers.Dense(3, use_bias=False)(y)))
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 0.5, w.shape) for w in model.get_weights()])

    folded = fold_batch_norm(trace(model), keep=[])
    left = [call.name for call in folded.calls if call.kind == "BatchNormalization"]
    assert left == ["after_relu", "on_a_fork"]
    np.testing.assert_allclose(run(folded, images()[0]), model(images()[0]), rtol=1e-4)


@pytest.mark.tensorflow
def test_fused_batch_norm_trains_as_the_layer_does():
    def build():
        norm = layers.BatchNormalization(momentum=0.5, dtype="mixed_bfloat16")
        return keras.Sequential([keras.Input((2, 2, 3)), norm])

    plain, fused, x = build(), build(), images(2, size=2)[0]
    graph = fuse_batch_norm(trace(fused))
    assert graph.calls[0].operation is not fused.layers[0]
    for training in (True, False):
        ours, theirs = run(graph, x, training), plain(x, training=training)
        np.testing.assert_allclose(np.float32(ours), np.float32(theirs), atol=0.02)
    assert_same_weights(fused, plain, atol=1e-4)


def test_the_private_way_to_list_nested_layers_still_works():
    attention = layers.MultiHeadAttention(1, 2)
    attention.build((None, 3, 2), (None, 3, 2))
    assert all_layers(attention)[0] is attention
    assert sum(isinstance(layer, layers.EinsumDense) for layer in all_layers(attention)) == 4
