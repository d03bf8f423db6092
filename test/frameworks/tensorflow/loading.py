"""SavedModels that need more of the loader than one graph and one shard."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from recording import export, fixture
from saving import normal, record_function, record_signature


@fixture
def counter(recording):
    module = tf.Module()
    module.count, module.step = tf.Variable(1.0, name="count"), tf.Variable(2.0, name="step")

    def add(times):
        for _ in tf.range(times):
            module.count.assign_add(module.step)
        return {"count": module.count.read_value()}

    signatures = {
        "add": tf.function(add).get_concrete_function(tf.TensorSpec([], tf.int32)),
        "get": tf.function(lambda: {"count": module.count + 0}).get_concrete_function(),
        "reset": tf.function(lambda: {"count": module.count.assign(0)}).get_concrete_function(),
    }
    tf.saved_model.save(module, recording.folder / "model", signatures)
    record_signature(recording, [{"times": np.int32(n)} for n in (3, 0, 1)], "add")
    record_signature(recording, [{}], "get")
    record_signature(recording, [{}], "reset")


@fixture
def assets(recording):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scale.txt").write_text("0.5 -2 4\n")
        Path(folder, "ids.txt").write_text("30\n10\n20\n")
        module = tf.Module()
        module.scale = tf.saved_model.Asset(f"{folder}/scale.txt")
        lines = tf.lookup.TextFileInitializer(f"{folder}/ids.txt", tf.int64, -2, tf.int64, -1)
        module.ids = tf.lookup.StaticHashTable(lines, -1)

        def function(x, ids):
            scale = tf.strings.to_number(tf.strings.split(tf.io.read_file(module.scale)))
            return {"scaled": x * scale, "found": module.ids.lookup(ids)}

        feed = {"x": normal(2, 3), "ids": np.array([10, 15, 30, 99, 20])}
        record_function(recording, function, feed, module=module)


@export
def shards(recording):
    """Variables without names, in so many shards that some are cut in pieces."""
    module = tf.Module()
    module.weights = [tf.Variable(normal(40, 40)) for _ in range(3)]
    module.label = tf.Variable(["unused", "strings"])
    function = tf.function(lambda x: {"y": x @ module.weights[0] @ module.weights[2]})
    policy = tf.train.experimental.MaxShardSizePolicy(4000)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    signature = function.get_concrete_function(tf.TensorSpec([None, 40]))
    tf.saved_model.save(module, recording.folder / "model", signature, options)
    assert len(list(recording.folder.glob("model/variables/*.data-*"))) > 1
    record_signature(recording, [{"x": normal(2, 40)}])


@export
def updates(recording):
    module = tf.Module()
    module.table, module.calls = tf.Variable(normal(5, 3)), tf.Variable(0)

    def function(x, rows):
        before = tf.nn.embedding_lookup(module.table, rows)
        if module.calls.assign_add(1) % 2 == 0:
            module.table.scatter_sub(tf.IndexedSlices(x, rows))
        else:
            module.table.scatter_nd_update(rows[:1, None], x[:1])
        return {"before": before, "after": module.table.read_value()}

    feeds = [{"x": normal(2, 3), "rows": np.int32(rows)} for rows in ([0, 3], [1, 1], [3, 1])]
    record_function(recording, function, *feeds, module=module)
