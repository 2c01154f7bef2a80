"""Further statements for the programs of `differentiable`, a class for each family of ops."""

from __future__ import annotations

from collections.abc import Callable

from generators.differentiable import BUFFER, SIZE, TENSOR, Writer

COMPLEX, ROW, MASK = "complex<f64>", "vector<4xf64>", "vector<4xi1>"

_COMPLEX_FUNCTIONS = "exp expm1 log log1p sqrt sqrt rsqrt sin cos tan tanh sign conj neg"
# Each is smooth between 0.1 and 0.9.
_UNARY = """
    math.acos math.asin math.asinh math.atanh math.cbrt math.erf math.erfc math.exp math.exp2
    math.expm1 math.log math.log10 math.log1p math.log2 math.rsqrt math.sinh math.sqrt math.tan"""
_BINARY = "math.atan2 math.powf math.copysign llvm.fadd llvm.fsub llvm.fmul llvm.fdiv"
_INTRINSICS = {"sin": 1, "exp": 1, "log": 1, "sqrt": 1, "fabs": 1, "pow": 2, "fmuladd": 3}
_C_FUNCTIONS = {"lgamma": 1, "tgamma": 1, "erfc": 1, "hypot": 2}
_MASKINGS = ("masked", "expand")
_WAVE = """func.func private @wave(%x: f64, %y: f64) -> f64 {
  %product = arith.mulf %x, %y : f64
  %wave = math.sin %product : f64
  return %wave : f64
}"""


class ComplexWriter(Writer):
    def further_statements(self) -> list[Callable[[], None]]:
        return [self.complex_numbers] * 3

    def complex_step(self, z: str) -> str:
        """Bounded for a bounded `z`, and away from every pole and cut."""
        rng, small = self.rng, self.define(f"math.sin {self.load()} : f64")
        right = self.define(f"math.cosh {small} : f64")
        w = self.define(f"complex.create {right}, {small} : {COMPLEX}")
        function = rng.choice(_COMPLEX_FUNCTIONS.split())
        w = self.define(f"complex.{function} {w} : {COMPLEX}")
        if function == "sqrt" and rng.random() < 0.7:
            minus_two = self.define("arith.constant -2 : i32")
            powers = [f"powi {w}, {minus_two} : {COMPLEX}, i32", f"pow {w}, {w} : {COMPLEX}"]
            w = self.define(f"complex.{rng.choice(powers)}")
        op = rng.choice(["add", "sub", "mul", "mul"] + ["div"] * (function in ("exp", "sqrt")))
        combined = self.define(f"complex.{op} {z}, {w} : {COMPLEX}")
        shrink = self.define(f"complex.constant [0.2, -0.1] : {COMPLEX}")
        return self.define(f"complex.mul {combined}, {shrink} : {COMPLEX}")

    def complex_numbers(self) -> None:
        """A loop that carries one, and updates a buffer of them."""
        type_, counter, carried = f"memref<{SIZE}x{COMPLEX}>", self.name(), self.name()
        z = self.define(f"complex.create {self.outcome()}, {self.mix(self.load())} : {COMPLEX}")
        buffer = self.define(f"memref.alloca() : {type_}")
        self.emit(f"linalg.fill ins({z} : {COMPLEX}) outs({buffer} : {type_})")
        header = f"{self.loop_header(counter)[1]} iter_args({carried} = {z}) -> {COMPLEX} {{"
        dialect, result = header.partition(".")[0], self.define(header)
        with self.nested([], counter, dialect == "affine"):
            source = self.rng.choice([counter, self.recent(self.scope.indices)])
            new = self.complex_step(self.define(f"memref.load {buffer}[{source}] : {type_}"))
            self.emit(f"memref.store {new}, {buffer}[{counter}] : {type_}")
            old = self.rng.choice([carried, self.complex_step(carried)])
            total = self.define(f"complex.add {old}, {new} : {COMPLEX}")
            self.end(f"{dialect}.yield", [total], [COMPLEX])
        self.emit("}")
        kept = self.define(f"memref.load {buffer}[{self.recent(self.scope.indices)}] : {type_}")
        parts = (
            f"complex.{self.rng.choice(['re', 'im', 'abs', 'angle'])} {v}" for v in (result, kept)
        )
        self.scope.floats.append(self.mix(*(self.define(f"{p} : {COMPLEX}") for p in parts)))


class ScalarWriter(Writer):
    """Math functions in each spelling, masks, and Enzyme's own ops."""

    def further_statements(self) -> list[Callable[[], None]]:
        return [self.math_function, self.math_function, self.masked, self.masked, self.enzyme_op]

    def declare(self, text: str) -> None:
        self.functions += [text + "\n"] * (text + "\n" not in self.functions)

    def fraction(self) -> str:
        """Between 0.1 and 0.9."""
        wave = self.define(f"math.sin {self.outcome()} : f64")
        scale, middle = (self.define(f"arith.constant {number} : f64") for number in (0.4, 0.5))
        return self.define(f"math.fma {wave}, {scale}, {middle} : f64")

    def math_function(self) -> None:
        def call(arities: dict[str, int]) -> tuple[str, str, str]:
            name, count = self.rng.choice(list(arities.items()))
            operands = ", ".join(self.fraction() for _ in range(count))
            return name, f"({operands})", f"({', '.join(['f64'] * count)}) -> f64"

        match self.rng.randrange(4):
            case 0:
                text = f"{self.rng.choice(_UNARY.split())} {self.fraction()} : f64"
            case 1:
                operands = f"{self.fraction()}, {self.fraction()}"
                text = f"{self.rng.choice(_BINARY.split())} {operands} : f64"
            case 2:
                text = "llvm.intr.{}{} : {}".format(*call(_INTRINSICS))
            case _:
                name, operands, signature = call(_C_FUNCTIONS)
                self.declare(f"func.func private @{name}{signature}")
                text = f"func.call @{name}{operands} : {signature}"
        self.scope.floats.append(self.mix(self.define(text), self.value()))

    def masked(self) -> None:
        if (buffer := self.buffer(whole=True)) is None:
            return
        conditions = ", ".join(self.condition() for _ in range(4))
        masks = [f"from_elements {conditions}", f"create_mask {self.recent(self.scope.indices)}"]
        mask = self.define(f"vector.{self.rng.choice(masks)} : {MASK}")
        others = self.define(f"vector.broadcast {self.outcome()} : f64 to {ROW}")
        place = f"{buffer.name}[%c{self.rng.randrange(SIZE - 3)}]"
        types = f"{BUFFER}, {MASK}, {ROW}"
        transfer = f"vector.transfer_read {place}, {self.value()} : {BUFFER}, {ROW}"
        loads = [f"mask {mask} {{ {transfer} }} : {MASK} -> {ROW}"]
        loads += [f"{op}load {place}, {mask}, {others} : {types} into {ROW}" for op in _MASKINGS]
        row, halves = self.define(f"vector.{self.rng.choice(loads)}"), self.name()
        self.emit(f"{halves}:2 = vector.deinterleave {row} : {ROW} -> vector<2xf64>")
        waves = self.define(f"math.sin {halves}#0 : vector<2xf64>")
        row = self.define(f"vector.interleave {halves}#1, {waves} : vector<2xf64> -> {ROW}")
        if buffer.is_writable:
            op = self.rng.choice(["maskedstore", "compressstore"])
            self.emit(f"vector.{op} {place}, {mask}, {row} : {types}")
        kind = self.rng.choice(["add", "mul", "maximumf"])
        reduction = f"vector.reduction <{kind}>, {row}, {self.outcome()} : {ROW} into f64"
        total = self.define(f"vector.mask {mask} {{ {reduction} }} : {MASK} -> f64")
        self.scope.floats.append(self.mix(total))

    def enzyme_op(self) -> None:
        if self.rng.random() < 0.3 and (buffer := self.buffer(writable=True, whole=True)):
            operands = f"{self.outcome()}, {buffer.name}[{self.recent(self.scope.indices)}]"
            self.define(f"enzyme.atomic_rmw addf {operands} : (f64, {BUFFER}) -> f64")
            return
        self.declare(_WAVE)
        pair, two = "tensor<2xf64>", "array<i64: 2>"
        xs = self.define(f"enzyme.concat({self.outcome()}, {self.load()}) : (f64, f64) -> {pair}")
        ys = self.define(f'"enzyme.broadcast"({self.value()}) {{shape = {two}}} : (f64) -> {pair}')
        batch = f"@wave({xs}, {ys}) {{batch_shape = {two}}} : ({pair}, {pair}) -> {pair}"
        item = f"{self.define(f'enzyme.batch {batch}')}[{self.rng.randrange(2)}]"
        self.scope.floats.append(self.define(f"enzyme.extract {item} : ({pair}) -> f64"))


class ExportWriter(Writer):
    """The ops on tensors that exporters of models write. Each step maps a TENSOR to a TENSOR."""

    def further_statements(self) -> list[Callable[[], None]]:
        return [self.layers] * 4

    def layers(self) -> None:
        steps = [self.scan, self.scatter, self.sort, self.largest, self.softmax, self.window]
        steps += [self.window, self.product, self.normalize]
        steps += [self.state] * (not self.scope.in_parallel)
        tensor = self.new_tensor()
        for _ in range(self.rng.randint(1, 3)):
            tensor = self.rng.choice(steps)(tensor)
        picked = self.rng.choice(self.scope.indices), f"%c{self.rng.randrange(SIZE)}"
        elements = (self.define(f"tensor.extract {tensor}[{at}] : {TENSOR}") for at in picked)
        self.scope.floats.append(self.mix(*elements, self.value()))

    def region(self, op: str, result: str = "f64", end: str = "tm_tensor.yield") -> str:
        a, b, c = self.name(), self.name(), self.name()
        return f"{{\n^bb0({a}: f64, {b}: f64):\n{c} = {op} {a}, {b} : f64\n{end} {c} : {result}\n}}"

    def filled(self, type_: str, value: str = "") -> str:
        empty, value = self.define(f"tensor.empty() : {type_}"), value or self.outcome()
        return self.define(f"linalg.fill ins({value} : f64) outs({empty} : {type_}) -> {type_}")

    def first_result(self, text: str) -> str:
        self.emit(f"{(name := self.name())}:2 = {text}")
        return f"{name}#0"

    def scan(self, x: str) -> str:
        types, start = f"{TENSOR}, tensor<f64>", self.filled("tensor<f64>")
        return self.first_result(
            f"tm_tensor.scan dimension(0) inclusive({self.rng.choice(['true', 'false'])}) "
            f"ins({x} : {TENSOR}) outs({x}, {start} : {types}) "
            f"{self.region(self.rng.choice(['arith.addf', 'arith.mulf']))} -> {types}"
        )

    def scatter(self, x: str) -> str:
        type_ = f"tensor<{SIZE}x1xi64>"
        places = [[self.rng.randrange(-SIZE, SIZE)] for _ in range(SIZE)]
        indices = self.define(f"arith.constant dense<{places}> : {type_}")
        target = self.rng.choice([x, self.new_tensor()])
        return self.define(
            "tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) "
            f"ins({x}, {indices} : {TENSOR}, {type_}) outs({target} : {TENSOR}) "
            f"{self.region('arith.' + self.rng.choice(['addf', 'subf', 'mulf']))} -> {TENSOR}"
        )

    def untied(self, x: str) -> str:
        ramp = [round(self.rng.uniform(-1, 1), 6) for _ in range(SIZE)]
        offsets = self.define(f"arith.constant dense<{ramp}> : {TENSOR}")
        return self.define(f"arith.addf {x}, {offsets} : {TENSOR}")

    def sort(self, x: str) -> str:
        order = self.region(f"arith.cmpf {self.rng.choice(['olt', 'oge'])},", "i1")
        outs = f"outs({self.untied(x)} : {TENSOR})"
        return self.define(f"tm_tensor.sort dimension(0) {outs} {order} -> {TENSOR}")

    def largest(self, x: str) -> str:
        half, places = f"tensor<{SIZE // 2}xf64>", f"tensor<{SIZE // 2}xi32>"
        worst = self.define(f"arith.constant dense<0xFFF0000000000000> : {half}")
        none = self.define(f"arith.constant dense<0> : {places}")
        top = self.first_result(
            f"tm_tensor.topk dimension(0) ins({self.untied(x)} : {TENSOR}) "
            f"outs({worst}, {none} : {half}, {places}) "
            f"{self.region('arith.cmpf ogt,', 'i1')} -> {half}, {places}"
        )
        return self.define(f"tensor.concat dim(0) {top}, {top} : ({half}, {half}) -> {TENSOR}")

    def softmax(self, x: str) -> str:
        operands = f"ins({x} : {TENSOR}) outs({x} : {TENSOR})"
        return self.define(f"linalg.softmax dimension(0) {operands} -> {TENSOR}")

    def window(self, x: str) -> str:
        """A convolution or a pooling over one padded channel."""
        wide, low, step = (
            f"tensor<{2 * SIZE + 2}xf64>",
            self.rng.randrange(4),
            self.rng.randint(1, 2),
        )
        padded = self.define(
            f"tensor.pad {self.untied(x)} low[{low}] high[{SIZE + 2 - low}] {{\n"
            f"^bb0({self.name()}: index):\ntensor.yield {self.value()} : f64\n}} "
            f": {TENSOR} to {wide}"
        )
        name = self.rng.choice(["conv_1d_ncw_fcw", "pooling_ncw_sum", "pooling_ncw_max"])
        source, target = (f"tensor<1x1x{size}xf64>" for size in (2 * SIZE + 2, SIZE))
        channel = self.define(
            f"tensor.expand_shape {padded} [[0, 1, 2]] output_shape [1, 1, {2 * SIZE + 2}] "
            f": {wide} into {source}"
        )
        taps = f"tensor<{'1x1x' * name.startswith('conv')}2xf64>"
        weights = self.define(f"tensor.from_elements {self.outcome()}, {self.load()} : {taps}")
        made = self.define(
            f"linalg.{name} {{strides = dense<{step}> : tensor<1xi64>, "
            f"dilations = dense<{self.rng.randint(1, 3)}> : tensor<1xi64>}} "
            f"ins({channel}, {weights} : {source}, {taps}) "
            f"outs({self.filled(target)} : {target}) -> {target}"
        )
        return self.define(f"tensor.collapse_shape {made} [[0, 1, 2]] : {target} into {TENSOR}")

    def product(self, x: str) -> str:
        square = f"tensor<{SIZE}x{SIZE}xf64>"
        matrix = self.define(
            f"linalg.broadcast ins({self.new_tensor()} : {TENSOR}) "
            f"outs({self.define(f'tensor.empty() : {square}')} : {square}) "
            f"dimensions = [{self.rng.randrange(2)}]"
        )
        matvec = f"matvec ins({matrix}, {x} : {square}, {TENSOR})"
        vecmat = f"vecmat ins({x}, {matrix} : {TENSOR}, {square})"
        outs = f"outs({self.rng.choice([x, self.filled(TENSOR)])} : {TENSOR}) -> {TENSOR}"
        made = self.define(f"linalg.{self.rng.choice([matvec, vecmat])} {outs}")
        return self.define(f"linalg.tanh ins({made} : {TENSOR}) {outs}")

    def normalize(self, x: str) -> str:
        total = self.define(
            f"linalg.reduce {{ arith.{self.rng.choice(['addf', 'mulf', 'maximumf'])} }} "
            f"ins({x} : {TENSOR}) outs({self.filled('tensor<f64>')} : tensor<f64>) dimensions = [0]"
        )
        level = self.filled(TENSOR, self.define(f"tensor.extract {total}[] : tensor<f64>"))
        operands = f"ins({x}, {level} : {TENSOR}, {TENSOR}) outs({x} : {TENSOR})"
        return self.define(f"linalg.map {{ arith.subf }} {operands}")

    def state(self, x: str) -> str:
        """What was loaded from a global must outlive the next store to it."""
        name = f"@state{self.name()[2:]}"
        self.functions.append(
            f"ml_program.global private mutable {name}(dense<0.5> : {TENSOR}) : {TENSOR}\n"
        )
        self.emit(f"ml_program.global_store {name} = {x} : {TENSOR}")
        loaded = self.define(f"ml_program.global_load {name} : {TENSOR}")
        self.emit(f"ml_program.global_store {name} = {self.new_tensor()} : {TENSOR}")
        later = self.define(f"ml_program.global_load {name} : {TENSOR}")
        return self.define(f"arith.mulf {loaded}, {later} : {TENSOR}")


class KernelWriter(Writer):
    """Launches whose threads trade values through workgroup memory."""

    def further_statements(self) -> list[Callable[[], None]]:
        return [self.launch] * 3 * (not self.scope.in_parallel)

    def launch(self) -> None:
        if (buffer := self.buffer(writable=True, whole=True)) is None:
            return
        device = self.define(f"gpu.alloc () : {BUFFER}")
        self.emit(f"gpu.memcpy {device}, {buffer.name} : {BUFFER}, {BUFFER}")
        threads = self.rng.choice([2, 3, SIZE])
        ids = [self.name() for _ in range(12)]
        block, thread, shared = ids[0], ids[6], self.name()
        type_ = f"memref<{threads}xf64, #gpu.address_space<workgroup>>"
        sizes = "({}, {}, {}) in ({} = %c{count}, {} = %c1, {} = %c1)".format
        self.emit(
            f"gpu.launch blocks{sizes(*ids[:6], count=SIZE // threads)} "
            f"threads{sizes(*ids[6:], count=threads)} workgroup({shared} : {type_}) {{"
        )
        with self.nested([], thread) as scope:
            scope.buffers, scope.in_parallel = [], True
            own = self.define(
                f"affine.apply affine_map<(b, t) -> (b * {threads} + t)>({block}, {thread})"
            )
            scope.floats.append(self.define(f"memref.load {device}[{own}] : {BUFFER}"))
            for _ in range(self.rng.randint(1, 2)):
                self.emit(f"memref.store {self.outcome()}, {shared}[{thread}] : {type_}")
                self.emit("gpu.barrier")
                index = self.recent(scope.indices)
                other = self.define(
                    f"affine.apply affine_map<(d) -> ((d + 1) mod {threads})>({index})"
                )
                scope.floats.append(self.define(f"memref.load {shared}[{other}] : {type_}"))
                self.emit("gpu.barrier")
                self.rng.choice([self.arithmetic, self.block_sum])()
            bounded = self.define(f"math.tanh {self.outcome()} : f64")  # loops feed it back
            self.emit(f"memref.store {bounded}, {device}[{own}] : {BUFFER}")
            self.emit("gpu.terminator")
        self.emit("}")
        self.emit(f"gpu.memcpy {buffer.name}, {device} : {BUFFER}, {BUFFER}")
        self.emit(f"gpu.dealloc {device} : {BUFFER}")

    def block_sum(self) -> None:
        total = self.define(f"gpu.all_reduce add {self.outcome()} uniform {{}} : (f64) -> f64")
        self.scope.floats.append(self.mix(total, self.value()))


WRITERS = (ComplexWriter, ScalarWriter, ExportWriter, KernelWriter)
