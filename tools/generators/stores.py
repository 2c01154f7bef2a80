"""Random programs that write far more than they read, through views and under control flow."""

from __future__ import annotations

import random

WHOLE = "memref<4xi32>"
HALF = "memref<2xi32, strided<[1], offset: ?>>"
INDICES = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(5))

SHOW = f"""func.func @show(%m: {WHOLE}) {{
  affine.for %i = 0 to 4 {{
    %x = affine.load %m[%i] : {WHOLE}
    vector.print %x : i32
  }}
  return
}}"""


def generate(rng: random.Random, functions: int = 4) -> str:
    """`@main` calls each function with distinct and with equal arguments, on both of its paths."""
    lines = [SHOW]
    calls = []
    for number in range(functions):
        lines.append(f"func.func @f{number}(%a: {WHOLE}, %b: {WHOLE}, %flag: i1, %n: index) {{")
        lines += [INDICES, *_Body(rng).block(["%a", "%b"], 12, depth=2), "return", "}"]
        for arguments in ("%x, %y, %yes, %c2", "%x, %x, %no, %c3", "%y, %x, %no, %c0"):
            calls.append(f"call @f{number}({arguments}) : ({WHOLE}, {WHOLE}, i1, index) -> ()")
            calls += (f"call @show({buffer}) : ({WHOLE}) -> ()" for buffer in ("%x", "%y"))
    lines += ["func.func @main() {", INDICES]
    lines += ["%yes = arith.constant true", "%no = arith.constant false"]
    lines.append("%zero = arith.constant 0 : i32")
    for buffer in ("%x", "%y"):
        lines.append(f"{buffer} = memref.alloca() : {WHOLE}")
        lines.append(f"linalg.fill ins(%zero : i32) outs({buffer} : {WHOLE})")
    return "\n".join([*lines, *calls, "return", "}", ""])


class _Body:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.count = 0

    def fresh(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def block(self, buffers: list[str], length: int, depth: int) -> list[str]:
        buffers = list(buffers)
        return [line for _ in range(length) for line in self.statement(buffers, depth)]

    def statement(self, buffers: list[str], depth: int) -> list[str]:
        rng, new, number = self.rng, self.fresh(), self.fresh()
        first, second = rng.choice(buffers), rng.choice(buffers)
        constant = f"{number} = arith.constant {self.count} : i32"
        target, type_, index, lines = first, WHOLE, f"%c{rng.randrange(4)}", [constant]
        if rng.random() < 0.3:
            target, type_, index = self.fresh(), HALF, f"%c{rng.randrange(2)}"
            start = f"%c{rng.randrange(3)}"
            lines.append(f"{target} = memref.subview {first}[{start}] [2] [1] : {WHOLE} to {HALF}")
        kinds = ["store"] * 4 + ["fill", "copy", "load", "allocate"] * 2 + ["select", "call"]
        match rng.choice(kinds + ["if", "for", "carry"] * bool(depth)):
            case "store":
                return [*lines, f"memref.store {number}, {target}[{index}] : {type_}"]
            case "fill":
                return [*lines, f"linalg.fill ins({number} : i32) outs({target} : {type_})"]
            case "load":
                load = f"{new} = memref.load {target}[{index}] : {type_}"
                return [*lines, load, f"vector.print {new} : i32"]
            case "copy":
                return [f"linalg.copy ins({first} : {WHOLE}) outs({second} : {WHOLE})"]
            case "call":
                return [f"func.call @show({first}) : ({WHOLE}) -> ()"]
            case "allocate":
                buffers.append(new)
                fill = f"linalg.fill ins({number} : i32) outs({new} : {WHOLE})"
                return [constant, f"{new} = memref.alloc() : {WHOLE}", fill]
            case "select":
                buffers.append(new)
                return [f"{new} = arith.select %flag, {first}, {second} : {WHOLE}"]
            case "if":
                then, otherwise = (self.block(buffers, 3, depth - 1) for _ in range(2))
                tail = rng.choice([[], ["} else {", *otherwise]])
                return ["scf.if %flag {", *then, *tail, "}"]
            case "for":
                body = self.block(buffers, 4, depth - 1)
                return [f"scf.for {new} = %c0 to %n step %c1 {{", *body, "}"]
        return self.carrying_loop(buffers, first, depth)

    def carrying_loop(self, buffers: list[str], init: str, depth: int) -> list[str]:
        """Each trip hands on some buffer, which it may have allocated itself."""
        result, counter, carried = self.fresh(), self.fresh(), self.fresh()
        inside = [*buffers, carried]
        body = [line for _ in range(4) for line in self.statement(inside, depth - 1)]
        buffers.append(result)
        head = f"scf.for {counter} = %c0 to %n step %c1 iter_args({carried} = {init}) -> {WHOLE}"
        return [f"{result} = {head} {{", *body, f"scf.yield {inside[-1]} : {WHOLE}", "}"]
