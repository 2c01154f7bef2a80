"""Random graphs of the ops that exporters write: contractions, moves, reshapes, slices and sums.

On small integers, any order of summation gives the same result.
"""

import math
from typing import NamedTuple

BATCH = 3  # the size that a dynamic dimension has at run time
_PRODUCTS = "%p = arith.mulf %x0, %x1 : f64\n%y = arith.addf %old, %p : f64"
_DIFFERENCE = "%y = arith.subf %x0, %x1 : f64"


class Tensor(NamedTuple):
    name: str
    shape: tuple

    @property
    def type(self):
        return "tensor<" + "".join(f"{size or '?'}x" for size in self.shape) + "f64>"

    @property
    def typed(self):
        return f"{self.name} : {self.type}"


def _map(rank, indices):
    loops = ", ".join(f"d{loop}" for loop in range(rank))
    results = ", ".join(f"d{i}" if isinstance(i, int) else i for i in indices)
    return f"affine_map<({loops}) -> ({results})>"


def _sizes(shape):
    return f"[{', '.join(str(size or '%n') for size in shape)}]"


class Network:
    def __init__(self, rng, steps, is_dynamic):
        self.rng, self.lines, self.arguments = rng, [], []
        self.values = [self.argument((None if is_dynamic else 2, 4, 6))]
        kinds = [self.pointwise] * 3 + [self.contract, self.reshape] * 2
        kinds += [self.transpose, self.reduce, self.slice, self.join, self.gather, self.window]
        for _ in range(steps):
            source = rng.choice(self.values[-2:] + self.values[-1:])
            made = rng.choice(kinds)(source) if source.shape else self.pointwise(source)
            self.values.append(made or source)
        self.results = list(dict.fromkeys([self.values[-1], rng.choice(self.values[1:])]))

    def text(self, name):
        types = ", ".join(result.type for result in self.results)
        arguments = ", ".join(argument.typed for argument in self.arguments)
        return f"""func.func @{name}({arguments}) -> ({types}) {{
            %c0 = arith.constant 0 : index
            %zero = arith.constant 0.0 : f64
            %low = arith.constant -100.0 : f64
            %n = tensor.dim %a0, %c0 : {self.arguments[0].type}
            {chr(10).join(self.lines)}
            return {", ".join(result.name for result in self.results)} : {types}
        }}"""

    def argument(self, shape):
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", tuple(shape)))
        return self.arguments[-1]

    def emit(self, shape, op):
        made = Tensor(f"%v{len(self.lines)}", tuple(shape))
        self.lines.append(f"{made.name} = {op.replace('TYPE', made.type)}")
        return made

    def empty(self, shape):
        return self.emit(shape, f"tensor.empty({', '.join(['%n'] * shape.count(None))}) : TYPE")

    def fill(self, shape, value="%zero"):
        empty = self.empty(shape)
        return self.emit(shape, f"linalg.fill ins({value} : f64) outs({empty.typed}) -> TYPE")

    def generic(self, rank, inputs, output, body):
        """Each operand comes with its indices."""
        maps = ", ".join(_map(rank, indices) for _, indices in (*inputs, output))
        kinds = ", ".join('"parallel"' if d in output[1] else '"reduction"' for d in range(rank))
        names, types = (", ".join(getattr(v, key) for v, _ in inputs) for key in ("name", "type"))
        elements = "".join(f"%x{number}: f64, " for number in range(len(inputs)))
        return self.emit(
            output[0].shape,
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"{f'ins({names} : {types})' * bool(inputs)} outs({output[0].typed}) {{\n"
            f"^bb0({elements}%old: f64):\n{body}\nlinalg.yield %y : f64 }} -> TYPE",
        )

    def alike(self, x):
        return self.rng.choice([value for value in (x, *self.values) if value.shape == x.shape])

    def pointwise(self, x):
        rng, dims = self.rng, list(range(len(x.shape)))
        other = self.alike(x), dims
        if rng.random() < 0.4:
            kept = [dim if rng.random() < 0.5 else "0" for dim in dims if rng.random() < 0.7]
            other = self.argument([1 if dim == "0" else x.shape[dim] for dim in kept]), kept
        body = f"%y = arith.{rng.choice(['addf', 'addf', 'subf', 'maximumf'])} %x0, %x1 : f64"
        if dims and rng.random() < 0.15:
            body = f"""%i = linalg.index {rng.choice(dims)} : index
                %j = arith.index_cast %i : index to i32
                %k = arith.sitofp %j : i32 to f64
                %y = arith.mulf %x0, %k : f64"""
        if rng.random() < 0.25:
            return self.generic(len(dims), [other], (x, dims), "%y = arith.addf %old, %x0 : f64")
        output = self.empty(x.shape) if rng.random() < 0.7 else x
        return self.generic(len(dims), [(x, dims), other], (output, dims), body)

    def transpose(self, x, order=None):
        order = order or self.rng.sample(range(len(x.shape)), len(x.shape))
        output = self.empty([x.shape[dim] for dim in order])
        op = f"linalg.transpose ins({x.typed}) outs({output.typed}) permutation = {order}"
        return self.emit(output.shape, op)

    def contract(self, x):
        rng, rank, width = self.rng, len(x.shape), self.rng.choice([1, 4, 6])
        own = [0] * (rank > 2 and rng.random() < 0.5) + [rank - 1, rank]
        shape = [(*x.shape, width)[loop] for loop in own]
        if rng.random() < 0.6:
            order = rng.sample(range(len(own)), len(own))
            stored = self.argument([shape[order.index(dim)] for dim in range(len(own))])
            weight = self.transpose(stored, order)
        else:
            weight = self.argument(shape)
        output = self.fill([*x.shape[:-1], width]), [*range(rank - 1), rank]
        return self.generic(rank + 1, [(x, range(rank)), (weight, own)], output, _PRODUCTS)

    def window(self, x):
        rank, last, width = len(x.shape), x.shape[-1], self.rng.choice([1, 2])
        if last is None or last < 2:
            return None
        stride = self.rng.choice([1, 2])
        shape = [*x.shape[:-1], self.rng.randint(1, (last - width) // stride + 1)]
        read = [*range(rank - 1), f"d{rank - 1} * {stride} + d{rank}"]
        inputs = [(x, read), (self.argument([width]), [rank])]
        return self.generic(rank + 1, inputs, (self.fill(shape), range(rank)), _PRODUCTS)

    def reduce(self, x):
        rng, rank = self.rng, len(x.shape)
        gone, keeps_unit = rng.randrange(rank), rng.random() < 0.5
        kept = [dim if dim != gone else "0" for dim in range(rank) if dim != gone or keeps_unit]
        op, start = rng.choice([("addf", "%zero"), ("maximumf", "%low")])
        output = self.fill([1 if dim == "0" else x.shape[dim] for dim in kept], start)
        body = f"%y = arith.{op} %old, %x0 : f64"
        total = self.generic(rank, [(x, range(rank))], (output, kept), body)
        if rng.random() < 0.3:
            return total
        inputs, output = [(x, range(rank)), (total, kept)], (self.empty(x.shape), range(rank))
        return self.generic(rank, inputs, output, _DIFFERENCE)

    def reshape(self, x):
        rank, at = len(x.shape), self.rng.randrange(len(x.shape))
        pair = x.shape[at : at + 2]
        if len(pair) == 2 and (None not in pair or 1 in pair) and self.rng.random() < 0.6:
            groups = [[d, d + 1] if d == at else [d] for d in range(rank) if d != at + 1]
            shape = [*x.shape[:at], None if None in pair else math.prod(pair), *x.shape[at + 2 :]]
            return self.emit(shape, f"tensor.collapse_shape {x.name} {groups} : {x.type} into TYPE")
        size = x.shape[at]
        inner = self.rng.choice([n for n in (1, 2, 2, 3) if n == 1 or (size and size % n == 0)])
        shape = [*x.shape[:at], size and size // inner, inner, *x.shape[at + 1 :]]
        groups = [[d, d + 1] if d == at else [d] for d in range(rank + 1) if d != at + 1]
        op = f"tensor.expand_shape {x.name} {groups} output_shape {_sizes(shape)}"
        return self.emit(shape, f"{op} : {x.type} into TYPE") if rank < 5 else None

    def slice(self, x):
        """Two halves, or one of them twice."""
        if not x.shape[-1] or x.shape[-1] % 2:
            return None
        shape, inputs = [*x.shape[:-1], x.shape[-1] // 2], []
        dims = range(len(shape))
        for start in (0, self.rng.choice([0, shape[-1], shape[-1]])):
            place = f"{[0] * (len(shape) - 1) + [start]} {_sizes(shape)} {[1] * len(shape)}"
            half = self.emit(shape, f"tensor.extract_slice {x.name}{place} : {x.type} to TYPE")
            inputs.append((half, dims))
        return self.generic(len(shape), inputs, (self.empty(shape), dims), _DIFFERENCE)

    def join(self, x):
        if not x.shape[-1] or x.shape[-1] > 8:
            return None
        op = f"tensor.concat dim({len(x.shape) - 1}) {x.name}, {self.alike(x).name}"
        return self.emit([*x.shape[:-1], 2 * x.shape[-1]], f"{op} : ({x.type}, {x.type}) -> TYPE")

    def gather(self, x):
        """Reads each of the first elements of a row twice."""
        rank = len(x.shape)
        counters = "".join(f"%i{dim} = linalg.index {dim} : index\n" for dim in range(rank))
        place = "".join(f"%i{dim}, " for dim in range(rank - 1))
        body = f"""{counters} %two = arith.constant 2 : index
            %half = arith.divui %i{rank - 1}, %two : index
            %holds = arith.cmpi ule, %half, %i{rank - 1} : index
            cf.assert %holds, "out of range"
            %y = tensor.extract {x.name}[{place}%half] : {x.type}"""
        return self.generic(rank, [], (self.empty(x.shape), range(rank)), body)
