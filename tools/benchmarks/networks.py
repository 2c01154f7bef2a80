"""The gradient of a chain of tanh layers whose widths repeat, as MLIR."""

BATCH, WIDTHS = 64, (128, 256, 96)
_POINTWISE = ", ".join(f"affine_map<(i, j) -> ({index})>" for index in ("i, j", "j", "i, j"))


def weight_shapes(depth: int, widths: tuple[int, ...] = WIDTHS) -> list[tuple[int, int]]:
    return [(widths[k % len(widths)], widths[(k + 1) % len(widths)]) for k in range(depth)]


def _tensor(*shape: int) -> str:
    return f"tensor<{''.join(f'{n}x' for n in shape)}f32>"


def _layer(k: int, n: int, m: int) -> str:
    source, out = _tensor(BATCH, n), _tensor(BATCH, m)
    return f"""
  %e{k} = tensor.empty() : {out}
  %z{k} = linalg.fill ins(%zero : f32) outs(%e{k} : {out}) -> {out}
  %p{k} = linalg.matmul ins(%h{k}, %w{k} : {source}, {_tensor(n, m)}) outs(%z{k} : {out}) -> {out}
  %h{k + 1} = linalg.generic {{
    indexing_maps = [{_POINTWISE}],
    iterator_types = ["parallel", "parallel"]
  }} ins(%p{k}, %b{k} : {out}, {_tensor(m)}) outs(%e{k} : {out}) {{
  ^bb0(%p: f32, %b: f32, %old: f32):
    %s = arith.addf %p, %b : f32
    %t = math.tanh %s : f32
    linalg.yield %t : f32
  }} -> {out}"""


def network(depth: int, widths: tuple[int, ...] = WIDTHS) -> str:
    """`@gradient` takes the input, each weight and bias, and a seed, and gives their slopes."""
    shapes = weight_shapes(depth, widths)
    weights = {}
    for k, (n, m) in enumerate(shapes):
        weights |= {f"%w{k}": _tensor(n, m), f"%b{k}": _tensor(m)}
    arguments = {"%h0": _tensor(BATCH, widths[0])} | weights
    signature = ", ".join(f"{name}: {type_}" for name, type_ in arguments.items())
    out, results = _tensor(BATCH, shapes[-1][1]), ", ".join(weights.values())
    kinds = ["const"] + ["active"] * len(weights)
    activity = ", ".join(f"#enzyme<activity enzyme_{kind}>" for kind in kinds)
    return f"""func.func private @net({signature}) -> {out} {{
  %zero = arith.constant 0.0 : f32{"".join(_layer(k, *shape) for k, shape in enumerate(shapes))}
  return %h{depth} : {out}
}}
func.func @gradient({signature}, %seed: {out}) -> ({results}) {{
  %g:{len(weights)} = enzyme.autodiff @net({", ".join(arguments)}, %seed) {{
    activity = [{activity}], ret_activity = [#enzyme<activity enzyme_activenoneed>]
  }} : ({", ".join(arguments.values())}, {out}) -> ({results})
  return {", ".join(f"%g#{k}" for k in range(len(weights)))} : {results}
}}
"""
