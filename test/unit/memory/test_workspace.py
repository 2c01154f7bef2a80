"""Temporaries that share a workspace compute what separate ones do, and leak nothing."""

import random
import re
import subprocess

import numpy as np
import pytest
from support import WRAPPED, pyopt

from pyopt import compile as compile_module


def random_buffers(rng):
    """Each step fills a new buffer from two live ones, and some are freed as it goes."""
    lines, live = [], {"%x": 300}

    def type_of(name):
        return f"memref<{'?' if name == '%x' or name.startswith('%d') else 3}x{live[name]}xf32>"

    for step in range(14):
        name, sources = f"%{rng.choice('ds')}{step}", rng.choices(list(live), k=2)
        live[name] = rng.choice([30, 77, 128, 300])
        is_dynamic = name.startswith("%d")
        loads = "\n".join(
            f"%v{n} = affine.load {s}[%i mod 3, (%j + {step}) mod {live[s]}] : {type_of(s)}"
            for n, s in enumerate(sources)
        )
        lines.append(f"""{name} = memref.alloc({"%n" * is_dynamic}) : {type_of(name)}
            affine.for %i = 0 to {"%n" if is_dynamic else 3} {{
              affine.for %j = 0 to {live[name]} {{
                {loads}
                %v = arith.addf %v0, %v1 : f32
                affine.store %v, {name}[%i, %j] : {type_of(name)}
            }} }}
            affine.for %j = 0 to 30 {{
              %v = affine.load {name}[2, %j] : {type_of(name)}
              affine.store %v, %out[{step}, %j] : memref<14x30xf32>
            }}""")
        for old in [n for n in live if n != "%x" and (step == 13 or rng.random() < 0.3)]:
            lines.append(f"memref.dealloc {old} : {type_of(old)}")
            del live[old]
    return f"""func.func @f(%x: memref<?x300xf32>, %out: memref<14x30xf32>) {{
        %c0 = arith.constant 0 : index
        %n = memref.dim %x, %c0 : memref<?x300xf32>
        {chr(10).join(lines)}
        return }}"""


@pytest.mark.parametrize("rows", [3, 4, 17])
def test_shared_buffers_compute_the_same(rows):
    text = random_buffers(random.Random(rows))
    planned = pyopt(text, "--plan-memory")
    assert planned.count("memref.alloc(") == 1
    x = np.random.default_rng(0).normal(size=(rows, 300)).astype(np.float32)
    results = [np.zeros((14, 30), np.float32) for _ in range(2)]
    for source, out in zip((text, planned), results, strict=True):
        compile_module(source, opt_level=0).f(x, out)
    np.testing.assert_array_equal(*results)


def chain(steps):
    type_ = "memref<50000xf32>"
    lines = []
    for step in range(1, steps + 1):
        lines.append(f"""%b{step} = memref.alloc() : {type_}
            affine.for %i = 0 to 50000 {{
              %v = affine.load %b{step - 1}[49999 - %i] : {type_}
              %w = arith.addf %v, %v : f32
              affine.store %w, %b{step}[%i] : {type_}
            }}""")
    frees = "".join(f"memref.dealloc %b{step} : {type_}\n" for step in range(1, steps + 1))
    return f"""func.func @f(%b0: {type_}) {{
        {chr(10).join(lines)}
        memref.copy %b{steps}, %b0 : {type_} to {type_}
        {frees} return }}"""


def test_a_chain_needs_two_buffers():
    (size,) = re.findall(r"memref.alloc\(\).*memref<(\d+)xi8>", pyopt(chain(8), "--plan-memory"))
    assert 400_000 <= int(size) < 401_000


CALLER = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
void f(float *), *__real_malloc(size_t), __real_free(void *);
static _Atomic long made, freed, wrong;
void *__wrap_malloc(size_t size) { return made++, __real_malloc(size); }
void __wrap_free(void *block) { freed++, __real_free(block); }
static void *work(void *id) {
  float x[50000];
  for (int call = 0; call < 50; call++) {
    for (int i = 0; i < 50000; i++) x[i] = (long)id + i;
    f(x);
    for (int i = 0; i < 50000; i++) wrong += x[i] != 16.0f * ((long)id + i);
  }
  return 0;
}
__attribute__((destructor(101))) static void last(void) { printf("%ld\\n", made - freed); }
int main(void) {
  pthread_t threads[4];
  work(0);
  printf("%ld ", made);
  for (long id = 0; id < 4; id++) pthread_create(threads + id, 0, work, (void *)id);
  for (int id = 0; id < 4; id++) pthread_join(threads[id], 0);
  printf("%ld ", wrong);
}
"""


def test_calls_reuse_a_workspace_but_never_share_one(tmp_path):
    pyopt(chain(4), "-O2", "--memref-abi=bare", "--emit=obj", "-o", tmp_path / "f.o")
    (tmp_path / "main.c").write_text(CALLER)
    subprocess.run(["cc", "main.c", "f.o", WRAPPED, "-pthread"], cwd=tmp_path, check=True)
    allocations, wrong, leaked = map(int, subprocess.check_output([tmp_path / "a.out"]).split())
    assert (allocations, wrong, leaked) == (2, 0, 0)
