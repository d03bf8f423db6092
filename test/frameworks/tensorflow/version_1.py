"""Graphs as TensorFlow 1 built them: reference variables, and control flow as dataflow."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from recording import export, fixture
from saving import normal, record_session, v1


@contextmanager
def _session(**configuration):
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(**configuration)) as session:
            yield session
    finally:
        v1.enable_control_flow_v2()


def _variable(name, *shape):
    return v1.Variable(0.5 * normal(*shape), name=name, use_resource=False)


@fixture
def dataflow(recording):
    """A branch in a loop in a branch, and a second branch on the same predicate."""
    with _session() as session:
        x, flag = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.bool, [], "flag")
        w = _variable("w", 2, 2)

        def turn(count, y):
            return count + 1, tf.cond(count % 2 > 0, lambda: y @ w, lambda: y + 1)

        y = tf.cond(flag, lambda: tf.while_loop(lambda n, _: n < 3, turn, [0, x])[1], lambda: -x)
        y = tf.identity(tf.cond(flag, lambda: y * 2, lambda: y + x), "y")
        session.run(w.initializer)
        feeds = [{"x": normal(3, 2), "flag": np.bool_(value)} for value in (True, False)]
        record_session(recording, session, {"x": x, "flag": flag}, {"y": y}, *feeds, frozen=False)


@fixture
def text_with_shards(recording):
    """In text form, with a partitioned variable on two devices, an asset and an init op."""
    with _session(device_count={"CPU": 2}) as session, tempfile.TemporaryDirectory() as folder:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        halves = v1.fixed_size_partitioner(2)
        w = v1.get_variable("w", [4, 2], partitioner=halves, use_resource=False)
        with tf.device("/cpu:1"):
            bias = _variable("bias", 2)
        Path(folder, "gain.txt").write_text("2.5")
        asset = tf.constant(f"{folder}/gain.txt", name="asset")
        gain = v1.Variable(0.0, name="gain", collections=[], use_resource=False)
        init = tf.group(v1.assign(gain, tf.strings.to_number(tf.io.read_file(asset))))
        y = tf.multiply(tf.add(x @ tf.convert_to_tensor(w), bias, "hidden"), gain, "y")
        session.run(v1.global_variables_initializer())
        session.run(init)
        options = {"assets_collection": [asset], "main_op": init, "strip_default_attrs": True}
        ends, feed = ({"x": x}, {"y": y}), {"x": normal(2, 4)}
        record_session(recording, session, *ends, feed, frozen=False, as_text=True, **options)


@fixture
def open_rank(recording):
    with _session() as session:
        x = v1.placeholder(tf.float32, None, "x")
        y = tf.reduce_sum(x * _variable("w", 1), -1, name="y")
        session.run(v1.global_variables_initializer())
        feeds = [{"x": normal(*shape)} for shape in ((2, 3), (4,), (2, 1, 3))]
        record_session(recording, session, {"x": x}, {"y": y}, *feeds)


@export
def slim_cnn(recording):
    """Batch normalisation and dropout under conditionals, and the ops that train it."""
    with _session() as session:
        x = v1.placeholder(tf.float32, [None, 12, 12, 3], "x")
        training = v1.placeholder_with_default(False, [], "training")
        y = tf.nn.bias_add(
            tf.nn.conv2d(x, _variable("w", 3, 3, 3, 8), 2, "SAME"), _variable("b", 8)
        )
        scale, offset, mean = (_variable(name, 8) for name in ("scale", "offset", "mean"))

        def norm(**statistics):
            return v1.nn.fused_batch_norm(
                y, scale, offset, is_training=not statistics, **statistics
            )

        fixed = {"mean": mean, "variance": mean * mean + 1}
        batch = norm()
        y = tf.cond(training, lambda: norm()[0], lambda: norm(**fixed)[0])
        y = tf.nn.separable_conv2d(
            tf.nn.relu(y), _variable("d", 3, 3, 8, 1), _variable("p", 1, 1, 8, 4), [1] * 4, "VALID"
        )
        y = tf.nn.avg_pool2d(
            tf.cond(training, lambda: tf.nn.dropout(y, 0.5), lambda: y), 2, 2, "SAME"
        )
        logits = tf.reshape(y, [-1, 16]) @ _variable("fc", 16, 5)
        v1.train.AdamOptimizer().minimize(tf.nn.l2_loss(logits))
        session.run(v1.global_variables_initializer())
        outputs = {"y": tf.nn.softmax(logits), "normalised": batch[0], "variance": batch[2]}
        record_session(recording, session, {"x": x}, outputs, {"x": normal(2, 12, 12, 3)})


@export
def dynamic_rnn(recording):
    """A loop over TensorArrays that stops each row at its length, and the fused LSTM ops."""
    with _session() as session:
        x = v1.placeholder(tf.float32, [None, None, 3], "x")
        lengths = v1.placeholder(tf.int32, [None], "lengths")
        steps, by_time = tf.shape(x)[1], tf.transpose(x, [1, 0, 2])
        zeros, peephole = tf.zeros([tf.shape(x)[0], 4]), _variable("peephole", 4)
        weights = {"w": _variable("w", 7, 16), "b": _variable("b", 16), "use_peephole": True}
        weights |= {"wci": peephole, "wcf": -peephole, "wco": 2 * peephole}
        inputs = tf.TensorArray(tf.float32, steps).unstack(by_time)

        def turn(time, cell, hidden, outputs):
            def step():
                new = tf.raw_ops.LSTMBlockCell(
                    x=inputs.read(time), cs_prev=cell, h_prev=hidden, **weights
                )
                return [
                    v1.where(time < lengths, *pair) for pair in ((new.cs, cell), (new.h, hidden))
                ]

            cell, hidden = tf.cond(time < tf.reduce_max(lengths), step, lambda: [cell, hidden])
            return time + 1, cell, hidden, outputs.write(time, hidden)

        start = [0, zeros, zeros, tf.TensorArray(tf.float32, steps)]
        _, cell, _, stacked = tf.while_loop(lambda time, *_: time < steps, turn, start)
        whole = {"seq_len_max": tf.cast(steps, tf.int64), "x": by_time, **weights}
        outputs = {
            "cell": cell,
            "gru": tf.raw_ops.GRUBlockCell(
                x=by_time[0],
                h_prev=cell,
                w_ru=normal(7, 8),
                w_c=normal(7, 4),
                b_ru=normal(8),
                b_c=normal(4),
            ).h,
            "hidden": stacked.stack(),
            "block": tf.raw_ops.BlockLSTM(cs_prev=zeros, h_prev=zeros, **whole).h,
            "block_v2": tf.raw_ops.BlockLSTMV2(cs_prev=zeros, h_prev=zeros, **whole).cs,
        }
        session.run(v1.global_variables_initializer())
        feeds = [{"x": normal(len(n), 5, 3), "lengths": np.int32(n)} for n in ([5, 2], [1, 3, 2])]
        record_session(recording, session, {"x": x, "lengths": lengths}, outputs, *feeds)
