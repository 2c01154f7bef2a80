"""Which module registers each built-in pass, so that a run imports only the passes it uses."""

# A pipeline that has any of these is converted to the llvm dialect once, at the last of them.
CONVERSIONS = (
    *("convert-to-llvm", "test-lower-to-llvm", "convert-func-to-llvm", "finalize-memref-to-llvm"),
    *("convert-arith-to-llvm", "convert-cf-to-llvm", "convert-index-to-llvm", "convert-ub-to-llvm"),
    *("convert-math-to-llvm", "convert-math-to-libm", "convert-math-to-funcs"),
    *("convert-complex-to-llvm", "convert-complex-to-libm", "convert-vector-to-llvm"),
    *("convert-scf-to-openmp", "convert-openmp-to-llvm", "llvm-legalize-for-export"),
)
# Passes of mlir-opt, and the pipelines that do their work.
SYNONYMS = {
    "affine-fold-memref-alias-ops": "fold-memref-alias-ops",
    "affine-loop-invariant-code-motion": "loop-invariant-code-motion",
    "generate-runtime-verification": "assert-in-bounds",
    "test-transform-dialect-erase-schedule": "drop-transform-scripts",
    **dict.fromkeys(
        (
            *("affine-simplify-structures", "affine-simplify-min-max", "sccp"),
            *("scf-for-loop-canonicalization", "resolve-ranked-shaped-type-result-dims"),
            "resolve-shaped-type-result-dims",
        ),
        "canonicalize",
    ),
}
# Passes of mlir-opt, and why nothing is left for them.
ALREADY_DONE = {
    "buffer-deallocation-simplification": "deallocation writes only the tests that it needs",
    "bufferization-lower-deallocations": "deallocation writes memref.dealloc itself",
    "optimize-allocation-liveness": "deallocation frees each buffer after its last use",
    "math-expand-ops": "every op of the math dialect is compiled as it stands",
    "linalg-fold-unit-extent-dims": "a loop of one trip goes when linalg becomes loops",
}

PASS_MODULES = {
    **dict.fromkeys((*SYNONYMS, *ALREADY_DONE), "pyopt.passes.synonyms"),
    # General
    "canonicalize": "pyopt.passes.canonicalize",
    "cse": "pyopt.passes.cse",
    "inline": "pyopt.passes.inline",
    "shorten-zero-guards": "pyopt.passes.zero_guards",
    "stamp-fast-math": "pyopt.passes.fast_math",
    "strip-debuginfo": "pyopt.passes.strip_debuginfo",
    "symbol-dce": "pyopt.passes.symbol_dce",
    "view-op-graph": "pyopt.passes.op_graph",
    # Affine and scf
    "affine-scalrep": "pyopt.passes.scalar_replacement",
    "convert-scf-to-cf": "pyopt.lowering.scf_to_cf",
    "lift-cf-to-scf": "pyopt.lowering.cf_to_scf",
    "scf-forall-to-parallel": "pyopt.lowering.parallel_to_for",
    "loop-invariant-code-motion": "pyopt.passes.licm",
    "lower-affine": "pyopt.lowering.affine_to_scf",
    "lower-plugin-loops": "pyopt.lowering.loops_to_scf",
    "scf-forall-to-for": "pyopt.lowering.parallel_to_for",
    # Lowering of linalg
    "convert-elementwise-to-linalg": "pyopt.lowering.linalg_generalize",
    "convert-linalg-to-affine-loops": "pyopt.lowering.linalg_to_loops",
    "convert-linalg-to-loops": "pyopt.lowering.linalg_to_loops",
    "convert-linalg-to-parallel-loops": "pyopt.lowering.linalg_to_loops",
    "linalg-decompose": "pyopt.lowering.linalg_decompose",
    "linalg-generalize-named-ops": "pyopt.lowering.linalg_generalize",
    # Lowering of single ops
    "affine-expand-index-ops": "pyopt.lowering.expansions",
    "arith-expand": "pyopt.lowering.expansions",
    "empty-tensor-to-alloc-tensor": "pyopt.lowering.expansions",
    "expand-realloc": "pyopt.lowering.expansions",
    "memref-expand": "pyopt.lowering.expansions",
    "arith-emulate-unsupported-floats": "pyopt.lowering.small_floats",
    "convert-arith-to-apfloat": "pyopt.lowering.small_floats",
    "convert-math-to-apfloat": "pyopt.lowering.small_floats",
    "lower-small-floats": "pyopt.lowering.small_floats",
    # Lowering of complex numbers
    "convert-complex-to-standard": "pyopt.lowering.complex.expansion",
    "split-complex": "pyopt.lowering.complex.splitting",
    # Lowering of what exporters write
    "lower-producer-ops": "pyopt.lowering.producers",
    # Lowering of vectors
    "convert-vector-to-scf": "pyopt.lowering.vectors",
    "lower-vector-mask": "pyopt.lowering.vectors.masks",
    "lower-vector-ops": "pyopt.lowering.vectors",
    # Memref views and offsets
    "delinearize-memrefs": "pyopt.memory.views.delinearize",
    "expand-strided-metadata": "pyopt.memory.views.metadata",
    "fold-memref-alias-ops": "pyopt.memory.views.folding",
    "linearize-memrefs": "pyopt.memory.views.linearize",
    "normalize-memref-offsets": "pyopt.memory.views.offsets",
    "normalize-memrefs": "pyopt.memory.views.layout_maps",
    "warn-memref-offsets": "pyopt.memory.views.offsets",
    # Run-time tests
    "assert-in-bounds": "pyopt.memory.bounds.insertion",
    # Stores
    "eliminate-dead-stores": "pyopt.memory.dead_stores",
    "mem2reg": "pyopt.memory.promotion",
    "promote-small-buffers": "pyopt.memory.small_buffers",
    # Bufferization
    "buffer-deallocation-pipeline": "pyopt.memory.deallocate.passes",
    "buffer-loop-hoisting": "pyopt.memory.hoisting",
    "convert-bufferization-to-memref": "pyopt.memory.deallocate.passes",
    "eliminate-empty-tensors": "pyopt.memory.bufferize.passes",
    "lower-tensors": "pyopt.memory.bufferize.passes",
    "plan-memory": "pyopt.memory.workspace",
    "one-shot-bufferize": "pyopt.memory.bufferize.passes",
    "ownership-based-buffer-deallocation": "pyopt.memory.deallocate.passes",
    "buffer-results-to-out-params": "pyopt.memory.out_parameters",
    # Tiling and fusion
    "drop-transform-scripts": "pyopt.passes.drop_scripts",
    "transform-interpreter": "pyopt.tiling.scripts.passes",
    "fuse-consumers": "pyopt.tiling.passes",
    "linalg-collapse-loops": "pyopt.fusion.collapsing",
    "linalg-fold-data-movement": "pyopt.fusion.passes",
    "linalg-fuse-elementwise-ops": "pyopt.fusion.elementwise",
    "linalg-fuse-siblings": "pyopt.fusion.siblings",
    "tile-and-fuse": "pyopt.tiling.passes",
    "convert-tensor-to-linalg": "pyopt.tiling.pattern_passes",
    "fold-tensor-subset-ops": "pyopt.tiling.pattern_passes",
    "loop-invariant-subset-hoisting": "pyopt.tiling.pattern_passes",
    "lower-vector-multi-reduction": "pyopt.tiling.pattern_passes",
    # Loops
    "affine-loop-fusion": "pyopt.loops.affine_passes.fusion",
    "affine-loop-tile": "pyopt.loops.affine_passes.tiling",
    "affine-loop-unroll": "pyopt.loops.affine_passes.unrolling",
    "affine-loop-unroll-jam": "pyopt.loops.affine_passes.unrolling",
    "affine-parallelize": "pyopt.loops.affine_passes.parallelize",
    "affine-super-vectorize": "pyopt.loops.affine_passes.vectorization",
    "schedule-loops": "pyopt.kernels.passes",
    "vectorize-items": "pyopt.loops.items.passes",
    # Differentiation
    "enzyme": "pyopt.autodiff.passes",
    "enzyme-wrap": "pyopt.autodiff.passes",
    "enzyme-batch": "pyopt.autodiff.batching",
    "enzyme-batch-to-tensor": "pyopt.autodiff.batching",
    "lower-affine-atomic-rmw": "pyopt.autodiff.batching",
    "drop-inactive-marks": "pyopt.passes.inactivity",
    "drop-checkpoint-requests": "pyopt.passes.pins",
    "shorten-guards": "pyopt.autodiff.cleanup.guards",
    "remove-unnecessary-enzyme-ops": "pyopt.autodiff.cleanup.enzyme_passes",
    "enzyme-simplify-math": "pyopt.autodiff.cleanup.enzyme_passes",
    "convert-enzyme-to-memref": "pyopt.autodiff.cleanup.enzyme_passes",
    "flatten-enzyme-caches": "pyopt.autodiff.cleanup.enzyme_passes",
    "simplify-memref-cache": "pyopt.autodiff.cleanup.enzyme_passes",
    "lower-enzyme-binomial-progress": "pyopt.autodiff.cleanup.enzyme_passes",
    "add-to-op-to-split": "pyopt.autodiff.cleanup.enzyme_passes",
    "hoist-loop-allocations": "pyopt.autodiff.cleanup.enzyme_passes",
    "sink-checkpoint-views": "pyopt.autodiff.cleanup.enzyme_passes",
    # The llvm dialect
    **dict.fromkeys(CONVERSIONS, "pyopt.driver.conversion"),
    "llvm-request-c-wrappers": "pyopt.driver.conversion",
    "reconcile-unrealized-casts": "pyopt.driver.conversion",
    "set-llvm-module-datalayout": "pyopt.driver.conversion",
    "ensure-debug-info-scope-on-llvm-func": "pyopt.lowering.llvm_debug_scopes",
    "raise-llvm-arithmetic": "pyopt.lowering.llvm_arithmetic",
    # GPU
    "convert-gpu-to-host": "pyopt.gpu.host.lowering",
    "gpu-expand-ops": "pyopt.gpu.primitives",
    "gpu-kernel-outlining": "pyopt.gpu.outlining",
    "gpu-lower-host-copies": "pyopt.gpu.host.copies",
    "gpu-stage-host-buffers": "pyopt.gpu.staging",
    "offload-to-gpu": "pyopt.gpu.offload.passes",
}
