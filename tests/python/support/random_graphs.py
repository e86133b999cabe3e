"""Seeded graphs of reductions, element-wise ops and shape ops, rich in what the passes look for.

Each value is computed as it is made, to keep operands inside their ops' domains and away from
ties and cancellation, where a change of rounding alone would show.
"""

import numpy as np
from onnx import helper, numpy_helper

import tenfold
from onnx_tools import REDUCE_OPS, axes_are_input, build, info


class RandomGraph:
    def __init__(self, seed, newest_opset):
        self.random = np.random.default_rng(seed)
        self.opset = int(self.random.integers(11, newest_opset + 1))
        self.dtype = np.dtype(self.pick(["float32"] * 4 + ["float64", "int32", "int64"]))
        self.is_float = self.dtype.kind == "f"
        self.nodes, self.constants, self.values = [], {}, {}
        shape = [self.pick([1, 1, 2, 3, 4, 5]) for _ in range(self.random.integers(1, 6))]
        self.values["x"] = self.numbers(shape)
        self.declared = [f"d{i}" if self.chance(0.25) else n for i, n in enumerate(shape)]
        self.inputs = {"x": self.values["x"]}
        tips = ["x"]
        for _ in range(self.random.integers(2, 7)):
            source = tips[-1] if self.chance(0.8) else self.pick(tips)
            before = len(self.nodes)
            result = self.pick(self.steps())(source)
            steps = [node.output[0] for node in self.nodes[before:]]
            if all(map(self.is_tame, steps)) and (
                self.is_clear(result) or self.nodes[-1].op_type == "Cast"
            ):
                tips.append(result)
            else:
                del self.nodes[before:]
        made = [node.output[0] for node in self.nodes if node.op_type != "Constant"]
        extra = [name for name in made if self.chance(0.06) and self.is_clear(name)]
        self.outputs = list(
            dict.fromkeys(
                [self.op("Neg", tips[-1]) if self.chance(0.3) or not made else made[-1], *extra]
            )
        )

    def model(self):
        model = build(
            self.nodes, {"x": (self.dtype, self.declared)}, [], self.constants, self.opset
        )
        for name in self.outputs:
            model.graph.output.append(
                info(name, self.values[name].dtype, [None] * self.values[name].ndim)
            )
        return model

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def chance(self, probability):
        return self.random.random() < probability

    def numbers(self, shape):
        return np.asarray(
            self.random.uniform(-2, 3, shape)
            if self.is_float
            else self.random.integers(-3, 5, shape),
            self.dtype,
        )

    def largest(self, name):
        return np.abs(self.values[name].astype(float)).max(initial=0)

    def is_clear(self, name):
        """Not a float that is near zero throughout, such as the log of the sum of a softmax."""
        return self.values[name].dtype.kind != "f" or self.largest(name) > 0.05

    def is_tame(self, name):
        bounded = self.values[name].size < 3000 and self.largest(name) < 1e4
        return bounded and (self.is_clear(name) or self.largest(name) == 0)

    def constant(self, value):
        name = f"c{len(self.values)}"
        self.values[name] = np.asarray(value)
        if self.chance(0.5):
            self.constants[name] = self.values[name]
        else:
            self.nodes.append(
                helper.make_node(
                    "Constant", [], [name], value=numpy_helper.from_array(self.values[name])
                )
            )
        return name

    def scalar(self, value):
        return self.constant(np.full([1] * self.pick([0, 0, 0, 1, 3]), value, self.dtype))

    def op(self, op_type, *inputs, **attributes):
        name = f"v{len(self.values)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        operands = {each: self.values[each] for each in inputs}
        alone = build(self.nodes[-1:], operands, [name], opset=self.opset)
        self.values[name] = tenfold.Model.from_bytes(alone.SerializeToString()).run(operands)[name]
        return name

    def with_axes(self, op_type, x, axes, as_input, **attributes):
        if as_input:
            return self.op(op_type, x, self.constant(np.int64(axes)), **attributes)
        return self.op(op_type, x, axes=axes, **attributes)

    def axes(self, x):
        rank = self.values[x].ndim
        count = min(rank, self.pick([1, 1, 1, 2, 2, 3]))
        chosen = (
            range(rank - count, rank) if self.chance(0.5) else self.random.permutation(rank)[:count]
        )
        return [int(axis) - rank * self.chance(0.4) for axis in chosen]

    def reduce(self, op_type, x, axes, keepdims):
        keepdims = self.pick([1, None]) if keepdims else 0
        if not axes:
            return self.op(op_type, x, keepdims=keepdims)
        return self.with_axes(
            op_type, x, axes, axes_are_input(op_type, self.opset), keepdims=keepdims
        )

    def steps(self):
        anywhere = (
            [self.reduction] * 4
            + [self.chain] * 3
            + [self.reshaped, self.transposed, self.expanded]
        )
        anywhere += [self.elementwise, self.twice, self.of_constant, self.arg]
        return anywhere + [self.from_parts, self.softmax, self.normalization] * (2 * self.is_float)

    def reduce_op(self, x):
        if not self.is_float:
            return self.pick([op for op in REDUCE_OPS if "Log" not in op])
        return self.pick(
            [op for op in REDUCE_OPS if op != "ReduceLogSum" or self.values[x].min() > 0.01]
        )

    def reduction(self, x, op_type=None):
        op_type = op_type or self.reduce_op(x)
        if axes_are_input(op_type, self.opset) and self.chance(0.1):
            return self.op(op_type, x, noop_with_empty_axes=1, keepdims=self.pick([0, 1]))
        return self.reduce(op_type, x, [] if self.chance(0.1) else self.axes(x), self.chance(0.5))

    def chain(self, x):
        op_type = self.reduce_op(x)
        return self.reduction(self.reduction(x, op_type), op_type if self.chance(0.7) else None)

    def reshaped(self, x):
        axes, keepdims = self.axes(x), self.chance(0.5)
        y = self.reduce(self.reduce_op(x), x, axes, keepdims)
        shape = self.values[y].shape
        if self.chance(0.4) or not axes:
            wanted = self.pick(
                [[-1], [*shape, 1], [n for n in shape if n > 1] or [1], shape[::-1] or [1]]
            )
            return self.op("Reshape", y, self.constant(np.int64(wanted)))
        listed = axes if self.chance(0.7) else axes[:1] if keepdims else [0]
        return self.with_axes("Squeeze" if keepdims else "Unsqueeze", y, listed, self.opset >= 13)

    def transposed(self, x):
        y = self.op(
            "Transpose", x, perm=self.random.permutation(self.values[x].ndim).tolist() or None
        )
        return self.arg(y) if self.chance(0.2) else self.reduction(y)

    def expanded(self, x):
        shape = [
            self.pick([1, 3, 4]) if n == 1 else self.pick([1, n]) for n in self.values[x].shape
        ]
        shape = (
            [2, *shape]
            if self.chance(0.4) or not shape
            else shape[self.random.integers(len(shape)) :]
        )
        extents = self.constant(np.int64(shape))
        if self.chance(0.3):
            extents = self.op("Concat", self.constant(np.int64([2])), self.op("Shape", x), axis=0)
        y = self.op("Expand", x, extents)
        if self.chance(0.3):
            y = self.op("Cast", y, to=helper.np_dtype_to_tensor_dtype(self.dtype))
        return self.arg(y) if self.chance(0.15) else self.reduction(y)

    def elementwise(self, x):
        if self.chance(0.4):
            return self.op(self.pick(["Abs", "Neg"]), x)
        return self.op(
            self.pick(["Add", "Mul"]), x, self.constant(self.numbers(self.values[x].shape[-1:]))
        )

    def twice(self, x):
        op_type, axes = self.reduce_op(x), self.axes(x)
        first = self.reduce(op_type, x, axes, True)
        return self.op(
            "Add",
            first,
            self.reduce(op_type, x, axes[::-1] if self.chance(0.7) else self.axes(x), True),
        )

    def of_constant(self, x):
        weights = self.constant(self.numbers([2, *self.values[x].shape]))
        return self.op("Add", x, self.reduce(self.reduce_op(weights), weights, [0], False))

    def arg(self, x):
        value = self.values[x]
        gaps = np.diff(np.sort(value.ravel()))
        if value.ndim == 0 or (self.is_float and x != "x" and (gaps < 1e-3).any()):
            return self.op("Neg", x)
        last = self.pick([0, 1]) if self.opset >= 12 else None
        y = self.op(
            self.pick(["ArgMin", "ArgMax"]),
            x,
            axis=self.axes(x)[0],
            keepdims=self.pick([0, 1]),
            select_last_index=last,
        )
        return self.op("Cast", y, to=helper.np_dtype_to_tensor_dtype(self.dtype))

    def square(self, x):
        return (
            self.op("Mul", x, x)
            if self.chance(0.4)
            else self.op("Pow", x, self.scalar(self.pick([2, 2, 2, 4])))
        )

    def from_parts(self, x):
        axes, keepdims = self.axes(x), self.chance(0.5)
        form = self.pick(["l1", "squares", "l2", "log", "lse", "mean"])
        inner = {
            "l1": "Abs",
            "log": "Softplus" if self.dtype == "float32" else "Exp",
            "lse": "Exp",
        }.get(form)
        terms = self.op(inner, x) if inner else x if form == "mean" else self.square(x)
        total = self.reduce("ReduceSum", terms, axes, keepdims)
        if form == "mean":
            count = self.values[terms].size // self.values[total].size + self.chance(0.2)
            return (
                self.op("Div", total, self.scalar(count))
                if self.chance(0.5)
                else self.op("Mul", self.scalar(1 / count), total)
            )
        outer = {"l2": "Sqrt", "log": "Log", "lse": "Log"}.get(form)
        return self.op(outer, total) if outer else total

    def perhaps_other(self, x, axes):
        return axes if self.chance(0.85) else self.axes(x)

    def softmax(self, x):
        axes = self.axes(x)
        top = self.reduce("ReduceMax", x, self.perhaps_other(x, axes), True)
        shifted = self.op("Sub", x, top) if self.chance(0.8) else x
        weights = self.op("Exp", shifted)
        total = self.reduce("ReduceSum", weights, axes, True)
        form = self.random.integers(4)
        if form < 2:
            return (
                self.op("Div", weights, total)
                if form
                else self.op("Mul", self.op("Reciprocal", total), weights)
            )
        return (
            self.op("Sub", shifted, self.op("Log", total))
            if form == 2
            else self.op("Add", self.op("Log", total), top)
        )

    def normalization(self, x):
        axes = self.axes(x)
        if self.chance(0.6):
            x = self.op("Sub", x, self.reduce("ReduceMean", x, self.perhaps_other(x, axes), True))
        spread = self.op(
            "Add", self.reduce("ReduceMean", self.square(x), axes, True), self.scalar(0.01)
        )
        y = self.op("Div", x, self.op("Sqrt", spread))
        for op_type in ("Mul", "Add"):
            if self.chance(0.6):
                shape = self.values[y].shape[-self.pick([1, len(axes), len(axes)]) :]
                y = self.op(op_type, y, self.constant(self.numbers(shape)))
        return y
