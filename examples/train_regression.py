"""Linear regression, trained by Assign ops. Callables run the parts of one graph."""

import numpy as np

import ge_mlir as ge
from ge_mlir import es

b = ge.GraphBuilder()
x, y = b.input("x", ["N", 3]), b.input("y", ["N", 1])
w, bias = b.variable("w", np.zeros((3, 1), np.float32)), b.variable("bias", 0.0)

prediction = x @ w + bias
error = prediction - y
loss = es.ReduceMean(error**2, [0, 1])
step = es.NoOp(
    [
        es.AssignSub(w, 0.2 * (x.T @ error) / x.shape[0]),
        es.AssignSub(bias, 0.2 * es.ReduceMean(error, [0, 1])),
    ]
)

samples = np.random.default_rng(0).standard_normal((256, 3), np.float32)
targets = samples @ np.float32([[2], [-3], [0.5]]) + 1

with ge.GeSession() as session:
    session.add_graph(1, b.build(loss))
    train = session.make_callable(1, feeds=[x, y], fetches=[loss], targets=[step])
    predict = session.make_callable(1, feeds=[x], fetches=[prediction])
    for number in range(100):
        (current,) = train(samples, targets)
        if number % 25 == 0:
            print(f"step {number}: loss {current.numpy():.6f}")
    print("f(1, 1, 1) =", predict(np.ones((1, 3)))[0].numpy().round(2).item())

print("w =", session.variables["w"].ravel().round(2), "bias =", session.variables["bias"].round(2))
