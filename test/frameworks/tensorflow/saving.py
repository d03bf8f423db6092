"""Saving a model in each of TensorFlow's ways, and recording what TensorFlow makes of the file."""

import keras
import numpy as np
import tensorflow as tf
from recording import require_input_dependence
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1
generator = np.random.default_rng(0)


def reseed():
    """A model's weights and inputs must not depend on which models were exported before it."""
    generator.bit_generator.state = np.random.PCG64(0).state
    keras.utils.set_random_seed(0)


def normal(*shape):
    return generator.standard_normal(shape, np.float32)


def record_signature(recording, feeds, key=None, tolerance=1e-4):
    """Run the saved model on each of `feeds`, in turn."""
    loaded = tf.saved_model.load(recording.folder / "model")
    signature = loaded.signatures[key or "serving_default"]
    for inputs in feeds:
        results = signature(**{name: tf.constant(value) for name, value in inputs.items()})
        outputs = {name: results[name].numpy() for name in sorted(results)}
        recording.add("model", inputs, outputs, tolerance, **({"signature": key} if key else {}))
    return outputs


def calibrate(model, batch):
    """Give fresh weights some spread, and each BatchNorm the statistics of `batch`.

    Without that, a deep network's output is flat.
    """
    for weight in model.trainable_variables:
        if weight.name in ("bias", "beta", "gamma", "alpha"):
            weight.assign_add(0.1 * normal(*weight.shape))
    layers = model._flatten_layers()
    norms = [layer for layer in layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(batch, training=True)


def record_keras(recording, model, *batches, frozen=False, tolerance=1e-4):
    """`model` has one input, named x."""
    calibrate(model, batches[0])
    model.export(recording.folder / "model", verbose=False)
    outputs = record_signature(recording, [{"x": x} for x in batches[::-1]], tolerance=tolerance)
    for output in outputs.values():
        require_input_dependence(output)
    if frozen:
        spec = tf.TensorSpec(model.input_shape, batches[0].dtype)
        function = tf.function(lambda x: model(x)).get_concrete_function(spec)
        # Freezing lowers functional loops to TensorFlow 1's kind.
        graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
        tf.io.write_graph(graph, str(recording.folder), "frozen.pb", as_text=False)
        results = tf.nest.flatten(function(tf.constant(batches[0])))
        recording.add("frozen.pb", [batches[0]], results, tolerance)


def record_function(recording, function, *feeds, module=None, tolerance=1e-4):
    """Save a function of the arrays in each of `feeds`. Sizes that differ between them are open."""
    specs = {}
    for name, array in feeds[0].items():
        sizes = zip(*(np.shape(feed[name]) for feed in feeds))
        shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
        specs[name] = tf.TensorSpec(shape, np.asarray(array).dtype, name)
    signature = tf.function(function).get_concrete_function(**specs)
    tf.saved_model.save(module or tf.Module(), recording.folder / "model", signature)
    record_signature(recording, feeds, tolerance=tolerance)


def record_session(recording, session, inputs, outputs, *feeds, frozen=True, **saving):
    """Save a TensorFlow 1 graph as a SavedModel, and frozen. `feeds` have the keys of `inputs`."""
    builder = v1.saved_model.Builder(str(recording.folder / "model"))
    signatures = {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)}
    as_text = saving.pop("as_text", False)
    builder.add_meta_graph_and_variables(session, ["serve"], signatures, **saving)
    builder.save(as_text)
    names = [tensor.name for tensor in outputs.values()]
    if frozen:
        ends = [tensor.op.name for tensor in outputs.values()]
        graph = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ends)
        tf.io.write_graph(graph, str(recording.folder), "frozen.pb", as_text=False)
    for feed in feeds:
        fed = {inputs[key].name: value for key, value in feed.items()}
        results = session.run(outputs, fed)
        recording.add("model", feed, results)
        if frozen:
            fetched = dict(zip(names, results.values()))
            recording.add("frozen.pb", fed, fetched, inputs=list(fed), outputs=names)
