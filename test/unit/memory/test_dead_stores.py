import random

from generators.stores import generate
from support import pyopt


def test_random_programs_print_the_same_with_fewer_writes():
    before = generate(random.Random(0), functions=25)
    after = pyopt(before, "--eliminate-dead-stores")
    for write in ("memref.store", "linalg.fill", "linalg.copy"):
        assert after.count(write) < before.count(write)
    assert pyopt(after, "--run") == pyopt(before, "--run")
