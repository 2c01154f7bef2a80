"""Random Python functions on NumPy arrays, rich in aliases, views and control flow.

Each variable keeps one kind, and stored floats are squashed, so that rounding does not grow.
"""

import numpy as np

HEADER = """import math

import numpy as np

TABLE = np.linspace(-1, 1, 3)


def walk(v, depth):
    if depth <= 0 or len(v) < 2:
        return np.sum(v)
    half = len(v) // 2
    v[half] *= 0.5
    return 0.5 * walk(v[:half], depth - 1) - walk(v[half:], depth - 2)
"""
# A vector has n elements, a matrix n rows of m, a row m, and a point 3.
VARIABLES = {
    "float": ("s", "t"),
    "int": ("k", "h"),
    "vector": ("x", "y", "u", "v"),
    "matrix": ("A", "B"),
    "row": ("r",),
    "point": ("p", "q"),
}
PARAMETERS = "x, y, A, p, order, s, k"
PROLOGUE = [
    "n, m = A.shape",
    "t, h, q = 0.5, 2, np.array([0.1, s, -0.3])",
    "u, v, r, B = np.zeros(n), x * 0.5, np.ones(m), A + 0.25",
    "sums, kept = [0.0, s, 0.5], dict(number=0, vector=y)",
]
ARRAYS = ("vector", "matrix", "row", "point")

# In braces stands a kind of expression. `{place}` is an integer that is mostly in range.
_ELEMENTWISE = [
    "({@} + {@})",
    "({@} - {float})",
    "({@} * {@})",
    "({float} * {@})",
    "({@} / (2 + {@} ** 2))",
    "(-{@})",
    "np.sin({@})",
    "np.exp(-{@} ** 2)",
    "np.maximum({@}, {float})",
    "np.where({@} > 0.123, {@}, {float})",
    "np.clip({@}, -0.45, 0.65)",
    "({@} if {bool} else {@})",
]
_VIEWS = {
    "vector": ["{vector}[::-1]", "{matrix}[:, {place} % m]", "{matrix}.T[0]", "{vector}[:]"],
    "matrix": ["{matrix}[::-1]", "{matrix}[:, ::-1]", "{matrix}.T.T", "{matrix}[...]"],
    "row": ["{matrix}[{place}]", "{row}[::-1]", "{matrix}[-1, :]"],
    "point": ["{vector}[:3]", "{vector}[-3:]", "{point}[::-1]"],
}
FORMS = {
    "float": [
        "({float} + {float})",
        "({float} - {float} * {float})",
        "({float} / (1.5 + abs({float})))",
        "math.sin({float})",
        "math.atan2({float}, 1.5)",
        "math.sqrt(1 + {float} ** 2)",
        "max({float}, {float})",
        "min({float}, 0.321, {float})",
        "({int} / 7)",
        "({float} if {bool} else {float})",
        "{vector}[{place}]",
        "{vector}[{place}]",
        "{vector}[order[{place}]]",
        "{matrix}[{place}, {place} % m]",
        "{point}[{int} % 3]",
        "{point}[1]",
        "sums[{int} % 3]",
        "kept['number']",
        "np.sum({vector}[{slice}])",
        "{matrix}[{slice}, {slice}].sum()",
        "{vector}.mean()",
        "np.max({matrix})",
        "({vector} @ {vector})",
        "np.dot({point}, {point})",
        "np.sum({vector}[{vector} > 0.123])",
        "sum(e * {float} for e in {vector} if e < 0.456)",
        "abs(complex({float}, 1) * np.exp(1j * {float}) + 3)",
        "walk({vector}, {int} % 4)",
    ],
    "int": [
        "({int} + {int})",
        "({int} - {int})",
        "({int} * 3)",
        "({int} // 2)",
        "({int} // -3)",
        "({int} % (abs({int}) + 1))",
        "({int} % -4)",
        "({int} & 5)",
        "(-{int})",
        "max({int}, {int})",
        "int(order[{place}])",
        "len({vector}[{slice}])",
        "math.floor(3 * {float} + 0.123)",
        "({int} if {bool} else {int})",
    ],
    "bool": [
        "{float} < {float} + 0.0123",
        "{int} < {int}",
        "{int} == {int}",
        "{int} % 2",
        "0 <= {int} < n",
        "({bool} and {bool})",
        "({bool} or {bool})",
        "(not {bool})",
        "np.any({vector} > 0.789)",
    ],
    "vector": [
        "({matrix} @ {row})",
        "np.sum({matrix}, axis=1)",
        "{vector}[order]",
        "np.cumsum({vector})",
        "np.roll({vector}, {int})",
        "np.concatenate(({vector}[1:], {vector}[:1]))",
        "np.array([e * {float} for e in {vector}])",
        "(np.arange(n) / 5)",
        "{vector}.copy()",
        "kept['vector']",
    ],
    "matrix": [
        "({vector}[:, None] * {row})",
        "({matrix} + {row})",
        "({matrix} - np.max({matrix}, axis=0, keepdims=True))",
        "({matrix} @ ({matrix}.T @ {matrix}) / n)",
        "({matrix} * 1).copy().reshape(m, n).T",
        "np.outer({vector}, {row})",
    ],
    "row": ["({vector} @ {matrix})", "{matrix}.mean(axis=0)", "np.full(m, 1.0 * {float})"],
    "point": [
        "np.cross({point}, {point})",
        "np.array([{float}, 0.5, {float}])",
        "(TABLE * {float})",
    ],
}
for _kind in ARRAYS:
    FORMS[_kind] += [form.replace("@}", f"{_kind}}}") for form in _ELEMENTWISE] + _VIEWS[_kind]

# `{$kind}` is a variable, and `{&kind}` a variable or a view of one.
STATEMENTS = [
    "{$float} = math.tanh({float})",
    "{$float} += 0.1 * math.sin({float})",
    "{$int} = {int} % 7 - 2",
    "{&vector}[{place}] = math.sin({float})",
    "{&vector}[{place}] += 0.1 * math.cos({float})",
    "{&matrix}[{place}, {place} % m] *= 0.9",
    "{&point}[{int} % 3] = math.sin({float})",
    "{&vector}[{slice}] = math.sin({float})",
    "{&vector}[1:] = {&vector}[:-1]",
    "{&vector}[:-1] -= 0.1 * np.sin({vector}[1:])",
    "{&matrix}[1:, :] = np.sin({&matrix}[:-1, ::-1])",
    "{&vector}[order] = np.sin({vector})",
    "{&vector}[{vector} < -0.123] = 0.25",
    "np.add.at({&vector}, order, 0.1 * np.sin({vector}))",
    "sums[{int} % 3] += math.sin({float})",
    "kept['number'] = math.sin({float})",
    "kept['vector'] = {&vector}",
    "kept['vector'] *= 0.9",
    "u, v = v, u",
    "p, q = q, np.sin(p + q)",
    "s, t = t, s",
]
for _kind in ARRAYS:
    STATEMENTS += [
        f"{{${_kind}}} = np.sin({{{_kind}}})",
        f"{{${_kind}}} = 0.5 * {{${_kind}}} + 0.1",
        f"{{${_kind}}} = {{&{_kind}}}",
        f"{{&{_kind}}}[...] = np.tanh({{{_kind}}})",
        f"{{${_kind}}} *= np.cos({{{_kind}}})",
    ]
LOOPS = [
    "for {i} in range(n):",
    "for {i} in range(1, n - 1):",
    "for {i} in range(n - 1, -1, -2):",
    "for {i} in range({int} % 4):",
    "for {i} in range(2):",
    "for {i} in (0, 2):",
    "for {i}, t in enumerate({&vector}):",
    "for {i}, (s, t) in enumerate(zip({&vector}, {&vector}[1:])):",
    "for {i}, r in enumerate({&matrix}):",
]


class _Writer:
    def __init__(self, rng, helpers):
        self.rng, self.helpers = rng, helpers
        self.counters = []
        self.lines = []

    def fill(self, form, depth):
        head, brace, rest = form.partition("{")
        if not brace:
            return form
        kind, _, tail = rest.partition("}")
        return head + self.expression(kind, depth) + self.fill(tail, depth)

    def expression(self, kind, depth):
        rng = self.rng
        if kind[0] == "$":
            return rng.choice(VARIABLES[kind[1:]])
        if kind[0] == "&":
            form = rng.choice(_VIEWS[kind[1:]]) if rng.random() < 0.3 else f"{{{kind[1:]}}}"
            return self.fill(form, 0)
        if kind == "place":
            near = [f"{i}{shift}" for i in self.counters for shift in ("", "", " - 1")]
            wild = ["{int}"] * (rng.random() < 0.1)
            return f"({self.fill(rng.choice([*near, '0', '-1', '{int} % n', *wild]), depth - 1)})"
        if kind == "slice":
            ends = [rng.choice(["", "", "1", "-1", "{int}"]) for _ in range(2)]
            return self.fill(":".join([*ends, rng.choice(["", "", "2", "-1", "-2"])]), depth - 1)
        if kind == "bool" or (depth > 0 and rng.random() < 0.7):
            forms = FORMS[kind] if depth > -2 else FORMS[kind][:3]
            return self.fill(rng.choice(forms), depth - 1)
        literals = {"float": ["0.3", "(-1.25)"], "int": ["1", "(-3)", "n", *self.counters * 2]}
        return rng.choice([*VARIABLES[kind], *literals.get(kind, ())])

    def line(self, indent, form):
        self.lines.append("    " * indent + self.fill(form, 2))

    def block(self, indent, count, result):
        for _ in range(count):
            self.statement(indent, result)

    def statement(self, indent, result):
        rng = self.rng
        choice = rng.random() if indent < 4 else 1
        if choice < 0.13:
            self.line(indent, "if {bool}:")
            self.block(indent + 1, rng.randint(1, 2), result)
            if rng.random() < 0.4:
                self.line(
                    indent + 1, rng.choice([result, *["break", "continue"] * len(self.counters)])
                )
            if rng.random() < 0.4:
                self.line(indent, "else:")
                self.block(indent + 1, 1, result)
        elif choice < 0.3:
            self.loop(indent, result)
        elif choice < 0.36 and self.helpers:
            arguments = "{&vector}, {&vector}, {&matrix}, {&point}, order, {$float}, {int} % 5"
            self.line(indent, f"{{$float}}, {{$vector}} = {rng.choice(self.helpers)}({arguments})")
        else:
            self.line(indent, rng.choice(STATEMENTS))

    def loop(self, indent, result):
        rng, counter = self.rng, f"i{indent}"
        if rng.random() < 0.25:
            self.line(indent, f"{counter} = -1")
            self.line(indent, f"while {counter} < 2 and ({counter} < 0 or {{bool}}):")
            self.line(indent + 1, f"{counter} += 1")
        else:
            self.line(indent, rng.choice(LOOPS).replace("{i}", counter))
        self.counters.append(counter)
        self.block(indent + 1, rng.randint(1, 3), result)
        self.counters.pop()
        if rng.random() < 0.1:
            self.line(indent, "else:")
            self.block(indent + 1, 1, result)

    def function(self, name, count, result):
        self.lines = [f"def {name}({PARAMETERS}):", *(f"    {line}" for line in PROLOGUE)]
        self.block(1, count, result)
        self.line(1, result)
        return "\n".join(self.lines)


def generate(rng):
    """The source of a module, whose function `f` takes what `arguments` gives and gives a float."""
    helper = _Writer(rng, []).function("g", 2, "return math.sin({float}), {&vector}")
    kept = [name for kind in ARRAYS for name in VARIABLES[kind] if rng.random() < 0.6]
    weighted = (f"np.sum({name}) * {rng.uniform(0.5, 2):.2f} + np.sum({name}[0])" for name in kept)
    result = f"return {' + '.join(['s', '2 * t', 'k / 3', 'h / 5', *weighted])}"
    main = _Writer(rng, ["g"]).function("f", rng.randint(2, 6), result)
    return "\n\n\n".join([HEADER.rstrip(), helper, main]) + "\n"


def arguments(seed, rows, columns):
    """For some seeds `y` has gaps or is `x` itself."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-1, 1, rows), rng.uniform(-1, 1, 2 * rows)
    y = [y[:rows].copy(), y[:rows].copy(), y[::2], x][seed % 7 % 4]
    matrix, point = rng.uniform(-1, 1, (rows, columns)), rng.uniform(-1, 1, 3)
    return x, y, matrix, point, rng.integers(-rows, rows, rows), rng.uniform(-1, 1), seed % 5 - 1
