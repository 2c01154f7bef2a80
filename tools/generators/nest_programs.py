"""A random loop nest with a `@main` that prints a checksum of all that it computes."""

from random import Random

from generators.loop_nests import EXTENT, LARGEST_SIZE, MATRICES, VECTORS, random_nest


def _helpers(element: str, name: str, rank: int) -> str:
    """`@new_NAME` fills a buffer with small numbers; `@hash_NAME` prints its checksum."""
    type_, indices = f"memref<{'?x' * rank}{element}>", ["%i", "%j"][-rank:]
    rows, at = EXTENT if rank == 2 else 1, ", ".join(indices)
    is_float, bits = element[0] == "f", f"i{element[1:]}"
    convert = f"arith.{'sitofp' if is_float else 'extsi'} %small : i16 to {element}"
    widen = "arith.extsi %bits : i32 to i64" if bits == "i32" else "arith.addi %bits, %zero : i64"
    # NaN payloads are left open, so every NaN counts as zero.
    is_number = f"arith.{'cmpf ord' if is_float else 'cmpi eq'}, %value, %value : {element}"
    return f"""
func.func private @new_{name}(%seed: index) -> {type_} attributes {{no_inline}} {{
  %extent = arith.constant {EXTENT} : index
  %m = memref.alloc({", ".join(["%extent"] * rank)}) : {type_}
  affine.for %i = 0 to {rows} {{
    affine.for %j = 0 to {EXTENT} {{
      %mixed = affine.apply affine_map<(i, j)[s] -> ((i * 5 + j * 3 + s) mod 7 - 3)>(%i, %j)[%seed]
      %small = arith.index_cast %mixed : index to i16
      %value = {convert}
      memref.store %value, %m[{at}] : {type_}
    }}
  }}
  return %m : {type_}
}}
func.func private @hash_{name}(%m: {type_}) attributes {{no_inline}} {{
  %zero = arith.constant 0 : i64
  %nothing = arith.constant {"0.0" if is_float else 0} : {element}
  %factor = arith.constant 31 : i64
  %all = affine.for %i = 0 to {rows} iter_args(%outer = %zero) -> i64 {{
    %row = affine.for %j = 0 to {EXTENT} iter_args(%hash = %outer) -> i64 {{
      %value = memref.load %m[{at}] : {type_}
      %is_number = {is_number}
      %plain = arith.select %is_number, %value, %nothing : {element}
      %bits = arith.bitcast %plain : {element} to {bits}
      %wide = {widen}
      %shifted = arith.muli %hash, %factor : i64
      %next = arith.addi %shifted, %wide : i64
      affine.yield %next : i64
    }}
    affine.yield %row : i64
  }}
  vector.print %all : i64
  memref.dealloc %m : {type_}
  return
}}
"""


def nest_program(rng: Random) -> str:
    element = rng.choice(["f32", "f64", "i32", "i64"])
    kinds = dict.fromkeys(MATRICES, ("matrix", 2)) | dict.fromkeys(VECTORS, ("vector", 1))
    types = {array: f"memref<{'?x' * rank}{element}>" for array, (_, rank) in kinds.items()}
    lines = [f"%{size} = arith.constant {rng.randint(0, LARGEST_SIZE)} : index" for size in "mn"]
    for seed, (array, (kind, _)) in enumerate(kinds.items()):
        lines.append(f"%seed{seed} = arith.constant {seed} : index")
        lines.append(f"%{array} = call @new_{kind}(%seed{seed}) : (index) -> {types[array]}")
    arguments = ", ".join(f"%{name}" for name in (*kinds, "m", "n"))
    signature = f"({', '.join(types.values())}, index, index) -> {element}"
    lines.append(f"%result = call @nest({arguments}) {{no_inline}} : {signature}")
    lines.append(f"vector.print %result : {element}")
    lines += [f"call @hash_{kind}(%{a}) : ({types[a]}) -> ()" for a, (kind, _) in kinds.items()]
    helpers = _helpers(element, "matrix", 2) + _helpers(element, "vector", 1)
    main = "\n  ".join(["func.func @main() {", *lines, "return\n}\n"])
    return random_nest(rng, element=element) + helpers + main
