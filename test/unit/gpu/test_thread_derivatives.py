"""Derivatives of kernels whose threads depend on each other agree with finite differences."""

import re

import numpy as np
import pytest
from gpu_support import on_both_targets, run_test

import pyopt

ALL, TILE = "memref<64xf64>", "memref<32xf64, #gpu.address_space<workgroup>>"
BYTES = "memref<?xi8, #gpu.address_space<workgroup>>"
COMPLEX = "memref<complex<f64>>"
CONSTANTS = "\n".join(
    f"%c{n} = arith.constant {n} : index\n%i{n} = arith.constant {n} : i32"
    for n in (0, 1, 2, 4, 5, 8, 16, 20, 31, 32, 40, 264)
)


def launch(body, blocks=2, threads=32, memory=f"workgroup(%s : {TILE})"):
    """Each thread starts with its element %v, and %u = %v * %v * %a."""
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c{blocks}, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1) {memory} {{
      %g = gpu.global_id x
      %v = %x[%g]
      %square = arith.mulf %v, %v : f64
      %u = arith.mulf %square, %a : f64
      {body}
      gpu.terminator
    }}"""


def program(steps, functions=""):
    """A weighted sum of what `steps` leave in %y."""
    text = f"""{functions}
    func.func @f(%given: {ALL}, %a: f64) -> f64 {{
      {CONSTANTS}
      %zero = arith.constant 0.0 : f64
      %x = gpu.alloc () : {ALL}
      %y = gpu.alloc host_shared () : {ALL}
      gpu.memcpy %x, %given : {ALL}, {ALL}
      gpu.memset %y, %zero : {ALL}, f64
      {steps}
      %total = affine.for %k = 0 to 64 iter_args(%sum = %zero) -> f64 {{
        %element = %y[%k]
        %number = arith.index_cast %k : index to i32
        %weight = arith.sitofp %number : i32 to f64
        %more = math.fma %weight, %element, %sum : f64
        affine.yield %more : f64
      }}
      gpu.dealloc %x : {ALL}
      gpu.dealloc %y : {ALL}
      return %total : f64
    }}"""
    return with_accesses(text)


def with_accesses(text):
    """`%v = %x[%i]` loads, and `%x[%i] = %v` stores."""

    def access(found):
        return f"{found['buffer']}[{found['at']}] : {TILE if found['buffer'] == '%s' else ALL}"

    element = r"(?P<buffer>%\w+)\[(?P<at>%\w+)\]"
    text = re.sub(rf"{element} = (%\w+)", lambda m: f"memref.store {m[3]}, {access(m)}", text)
    return re.sub(rf"= {element}", lambda m: f"= memref.load {access(m)}", text)


SCAN = """%s[%t] = %u
    gpu.barrier
    scf.for %j = %c0 to %c5 step %c1 {
      %distance = arith.shli %c1, %j : index
      %place = arith.xori %t, %distance : index
      %other = %s[%place]
      gpu.barrier
      %own = %s[%t]
      %product = arith.mulf %own, %other : f64
      %new = math.cos %product : f64
      %s[%t] = %new
      gpu.barrier
    }
    %result = %s[%t]
    %y[%g] = %result"""
PROGRAMS = {
    "scan": program(launch(SCAN)),
    "dynamic memory": program(
        launch(
            f"""%bytes = gpu.dynamic_shared_memory : {BYTES}
            %s = memref.view %bytes[%c8][] : {BYTES} to {TILE}
            {SCAN}""",
            memory="dynamic_shared_memory_size %i264",
        )
    ),
    "barrier in a callee": program(
        launch(SCAN.replace("gpu.barrier", "func.call @meet() : () -> ()")),
        "func.func private @meet() attributes {no_inline} { gpu.barrier return }",
    ),
    "workgroup global in a callee": program(
        launch("%result = func.call @mirror(%u) : (f64) -> f64\n%y[%g] = %result", memory=""),
        f"""memref.global "private" @tile : {TILE}
        func.func private @mirror(%own: f64) -> f64 attributes {{no_inline}} {{
          %last = arith.constant 31 : index
          %t = gpu.thread_id x
          %s = memref.get_global @tile : {TILE}
          %s[%t] = %own
          gpu.barrier
          %place = arith.subi %last, %t : index
          %other = %s[%place]
          return %other : f64
        }}""",
    ),
    "shuffles in a recurrence": program(
        launch("""%result = scf.for %j = %i0 to %i5 step %i1 iter_args(%own = %u) -> f64 : i32 {
          %distance = arith.shli %i1, %j : i32
          %other, %valid = gpu.shuffle xor %own, %distance, %i32 : f64
          %sum = math.fma %other, %v, %own : f64
          %new = math.sin %sum : f64
          scf.yield %new : f64
        }
        %y[%g] = %result""")
    ),
    "reductions in a warp and a quarter": program(
        launch(
            """%sum = gpu.subgroup_reduce add %u : (f64) -> f64
            %most = gpu.subgroup_reduce maximumf %v cluster(size = 4, stride = 2) : (f64) -> f64
            %pair = gpu.subgroup_reduce mul %v cluster(size = 2) : (f64) -> f64
            %result = math.fma %sum, %most, %pair : f64
            %y[%g] = %result""",
            blocks=1,
            threads=40,
        )
    ),
    "each trip feeds another thread": program(
        launch(
            """gpu.barrier
            affine.for %j = 0 to 4 {
              %from = affine.apply affine_map<(j)[t] -> (j + t * 8)>(%j)[%t]
              %to = affine.apply affine_map<(j)[t] -> (j + t * 8 + 9)>(%j)[%t]
              %old = %x[%from]
              %new = arith.mulf %old, %a : f64
              %x[%to] = %new
              gpu.barrier
            }""",
            blocks=1,
            threads=5,
        )
        + f"gpu.memcpy %y, %x : {ALL}, {ALL}"
    ),
    "threads leave between barriers": program(
        launch("""%s[%t] = %u
          cf.br ^head(%c16 : index)
        ^head(%distance: index):
          gpu.barrier
          %stays = arith.cmpi ult, %t, %distance : index
          cf.cond_br %stays, ^work, ^end
        ^work:
          %place = arith.addi %t, %distance : index
          %own = %s[%t]
          %other = %s[%place]
          %new = math.fma %own, %other, %other : f64
          %s[%t] = %new
          %y[%g] = %new
          %half = arith.shrui %distance, %c1 : index
          cf.br ^head(%half : index)
        ^end:""")
    ),
    "a tape and a stack of its own": program(
        launch(f"""%own = memref.alloca() : {ALL}
          %own[%c0] = %u
          func.call @scale(%own, %v) : ({ALL}, f64) -> ()
          %start = %own[%c0]
          %result = scf.for %j = %c0 to %g step %c1 iter_args(%so_far = %start) -> f64 {{
            %factor = %x[%j]
            %product = arith.mulf %factor, %so_far : f64
            %new = math.cos %product : f64
            scf.yield %new : f64
          }}
          %y[%g] = %result"""),
        f"""func.func private @scale(%m: {ALL}, %factor: f64) attributes {{no_inline}} {{
          %first = arith.constant 0 : index
          %old = %m[%first]
          %new = arith.mulf %old, %factor : f64
          %m[%first] = %new
          return
        }}""",
    ),
    "vector and complex arguments": program(
        """%pair = vector.from_elements %zero, %a : vector<2xf64>
        %z = complex.create %zero, %a : complex<f64>"""
        + launch("""%second = vector.reduction <add>, %pair : vector<2xf64> into f64
          %w = complex.create %v, %second : complex<f64>
          %product = complex.mul %w, %z : complex<f64>
          %result = complex.abs %product : complex<f64>
          %y[%g] = %result""")
    ),
    **{
        f"{kind} checkpoints of device memory": program(f"""scf.for %step = %c0 to %c5 step %c1 {{
          {launch("%new = math.cos %u : f64 %x[%g] = %new %y[%g] = %v")}
        }} {{enzyme.checkpoint_period = 2, enzyme.binomial_checkpointing = {is_binomial}}}""")
        for kind, is_binomial in (("periodic", "false"), ("binomial", "true"))
    },
    "all threads store one vector or complex number": program(
        f"%z = gpu.alloc () : {COMPLEX}\n"
        + launch(
            f"""%own = vector.from_elements %u, %v : vector<2xf64>
          %sums = gpu.subgroup_reduce add %own : (vector<2xf64>) -> vector<2xf64>
          vector.store %sums, %y[%c4] : {ALL}, vector<2xf64>
          %mask = vector.create_mask %c1 : vector<2xi1>
          vector.maskedstore %y[%c5], %mask, %sums : {ALL}, vector<2xi1>, vector<2xf64>
          %sum = vector.extract %sums[1] : f64 from vector<2xf64>
          %number = complex.create %a, %sum : complex<f64>
          memref.store %number, %z[] : {COMPLEX}
          gpu.barrier
          %back = memref.load %z[] : {COMPLEX}
          %size = complex.abs %back : complex<f64>
          %y[%c8] = %size""",
            blocks=1,
        )
        + f"gpu.dealloc %z : {COMPLEX}"
    ),
    "host buffers that swap": program(f"""%first = memref.alloc() : {ALL}
        %second = memref.alloc() : {ALL}
        gpu.memcpy %first, %x : {ALL}, {ALL}
        %last:2 = scf.for %step = %c0 to %c4 step %c1
            iter_args(%from = %first, %to = %second) -> ({ALL}, {ALL}) {{
          {launch("%old = %from[%t] %new = math.fma %old, %u, %v : f64 %to[%g] = %new")}
          scf.yield %to, %from : {ALL}, {ALL}
        }}
        gpu.memcpy %y, %last#0 : {ALL}, {ALL}
        memref.dealloc %first : {ALL}
        memref.dealloc %second : {ALL}"""),
}


def wrap(function, name, mode, *activities):
    *arguments, result = (f"enzyme_{activity}" for activity in activities)
    kinds = f"argTys={','.join(arguments)} retTys={result}"
    return f"enzyme-wrap{{infn={function} outfn={name} {kinds} mode={mode}}}"


FORWARD, REVERSE = "ForwardMode", "ReverseModeCombined"
TANGENT = wrap("f", "tangent", FORWARD, "dup", "dup", "dupnoneed")
GRADIENT = wrap("f", "gradient", REVERSE, "dup", "active", "active")
X, DIRECTION = np.random.default_rng(0).uniform(-1, 1, (2, 64))


def slope_of(function):
    above, below = (function(X + h * DIRECTION, 0.7 + h) for h in (1e-6, -1e-6))
    return pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-5)


def compare_first_derivatives(lowering):
    for name, text in PROGRAMS.items():
        library = pyopt.compile(text, f"{TANGENT},{GRADIENT}{lowering}", opt_level=0)
        slope = slope_of(library.f)
        assert library.tangent(X, DIRECTION.copy(), 0.7, 1.0) == slope, name
        of_factor = library.gradient(X, of_x := np.zeros(64), 0.7, 1.0)
        assert of_x @ DIRECTION + of_factor == slope, name


def compare_second_derivatives(lowering):
    wraps = (
        *(TANGENT, GRADIENT),
        wrap("gradient", "forward_reverse", FORWARD, "dup", "dup", "dup", "const", "dupnoneed"),
        wrap("gradient", "reverse_reverse", REVERSE, "dup", "dup", "active", "const", "active"),
        wrap("tangent", "reverse_forward", REVERSE, "dup", "const", "active", "const", "active"),
    )
    library = pyopt.compile(PROGRAMS["scan"], ",".join(wraps) + lowering, opt_level=0)

    def gradient(x, factor):
        of_factor = library.gradient(x, of_x := np.zeros(64), factor, 1.0)
        return np.append(of_x, of_factor)

    slope, rows = slope_of(gradient), np.zeros((3, 65))
    unused, along = np.zeros((2, 64)), np.tile(DIRECTION, (3, 1))
    rows[0, 64] = library.forward_reverse(X, along[0], unused[0], rows[0, :64], 0.7, 1.0, 1.0)
    rows[1, 64] = library.reverse_reverse(X, rows[1, :64], unused[1], along[1], 0.7, 1.0, 1.0)
    rows[2, 64] = library.reverse_forward(X, rows[2, :64], along[2], 0.7, 1.0, 1.0)
    for row in rows:
        assert row == slope


def compare_two_lanes(lowering):
    """The lanes of the shadow lie on the device, where the host cannot take them apart."""
    wide = "memref<2x64xf64>"
    functions = f"""func.func private @copy(%x: {ALL}, %y: {ALL}) {{
      gpu.memcpy %y, %x : {ALL}, {ALL}
      return
    }}
    func.func @both(%given: {wide}, %found: {wide}) {{
      %x = gpu.alloc () : {ALL}
      %dx = gpu.alloc () : {wide}
      %y = gpu.alloc () : {ALL}
      %dy = gpu.alloc () : {wide}
      gpu.memcpy %dx, %given : {wide}, {wide}
      enzyme.fwddiff @copy(%x, %dx, %y, %dy) {{width = 2, ret_activity = [],
        activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>]}}
        : ({ALL}, {wide}, {ALL}, {wide}) -> ()
      gpu.memcpy %found, %dy : {wide}, {wide}
      gpu.dealloc %x : {ALL}
      gpu.dealloc %dx : {wide}
      gpu.dealloc %y : {ALL}
      gpu.dealloc %dy : {wide}
      return
    }}"""
    given, found = np.array([X, DIRECTION]), np.zeros((2, 64))
    pyopt.compile(functions, f"enzyme{lowering}", opt_level=0).both(given, found)
    np.testing.assert_array_equal(found, given)


def compare_halves(lowering):
    """Their shadows are widened in the host's memory, though the arguments are on the device."""
    text = with_accesses(
        f"""func.func private @scaled_square(%x: {ALL}, %y: {ALL}) {{
          {CONSTANTS}
          %a = arith.constant 3.0 : f64
          {launch("%y[%g] = %u", memory="")}
          return
        }}
        func.func @slopes(%given: {ALL}) {{
          %one = arith.constant 1.0 : f64
          {"".join(f"%{name} = gpu.alloc () : {ALL} " for name in ("x", "dx", "y", "dy"))}
          %zero = arith.constant 0.0 : f64
          gpu.memcpy %x, %given : {ALL}, {ALL}
          gpu.memset %dx, %zero : {ALL}, f64
          gpu.memset %dy, %one : {ALL}, f64
          enzyme.autodiff @scaled_square(%x, %dx, %y, %dy) {{ret_activity = [],
            activity = [#enzyme<activity enzyme_dup>, #enzyme<activity enzyme_dup>]}}
            : ({ALL}, {ALL}, {ALL}, {ALL}) -> ()
          gpu.memcpy %given, %dx : {ALL}, {ALL}
          {"".join(f"gpu.dealloc %{name} : {ALL} " for name in ("x", "dx", "y", "dy"))}
          return
        }}""",
    )
    found = np.arange(64, dtype=np.float16)
    pyopt.compile(text.replace("f64", "f16"), f"enzyme{lowering}", opt_level=0).slopes(found)
    np.testing.assert_array_equal(found, 6 * np.arange(64))


def compare_work_array(lowering):
    """It comes without a shadow, and goes on to a function that is not to be inlined."""
    step = f"""func.func private @step(%x: {ALL}, %y: {ALL}, %a: f64) attributes {{no_inline}} {{
      {CONSTANTS}
      {launch("%y[%g] = %u")}
      return
    }}
    func.func private @twice(%x: {ALL}, %work: {ALL}, %a: f64) {{
      func.call @step(%x, %work, %a) : ({ALL}, {ALL}, f64) -> ()
      func.call @step(%work, %x, %a) : ({ALL}, {ALL}, f64) -> ()
      return
    }}"""
    activities = ", ".join(f"#enzyme<activity enzyme_{kind}>" for kind in ("dup", "const", "const"))
    steps = f"""%work = gpu.alloc () : {ALL}
      gpu.memset %y, %a : {ALL}, f64
      enzyme.autodiff @twice(%x, %y, %work, %a) {{activity = [{activities}], ret_activity = []}}
        : ({ALL}, {ALL}, {ALL}, f64) -> ()
      gpu.dealloc %work : {ALL}"""
    library = pyopt.compile(program(steps, step), f"enzyme{lowering}", opt_level=0)
    assert library.f(X, 0.7) == pytest.approx(np.arange(64) @ (4 * 0.7**4 * X**3))


@pytest.mark.parametrize(
    "compare",
    [
        compare_first_derivatives,
        compare_second_derivatives,
        compare_two_lanes,
        compare_halves,
        compare_work_array,
    ],
)
@on_both_targets
def test_derivatives(compare, target):
    run_test(compare, target)
