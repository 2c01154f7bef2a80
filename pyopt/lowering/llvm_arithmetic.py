"""Respells the llvm dialect's arithmetic and branches, so that one set of rules serves both."""

from __future__ import annotations

from pyopt.dialects import arith, cf, llvm, math
from pyopt.ir import (
    OP_CLASSES,
    Attribute,
    DenseElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    Operation,
    Rewriter,
    TypedAttr,
    VectorType,
    element_type,
    number_attr,
)
from pyopt.passes import CompileOptions, register_pass

_SAME_IN_MATH = """sqrt exp exp2 log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh
    floor ceil trunc round roundeven copysign fma ctpop"""
_COUNTERPARTS: dict[str, type[Operation]] = {
    "add": arith.AddIOp,
    "sub": arith.SubIOp,
    "mul": arith.MulIOp,
    "sdiv": arith.DivSIOp,
    "udiv": arith.DivUIOp,
    "srem": arith.RemSIOp,
    "urem": arith.RemUIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
    "shl": arith.ShLIOp,
    "lshr": arith.ShRUIOp,
    "ashr": arith.ShRSIOp,
    "fneg": arith.NegFOp,
    "fadd": arith.AddFOp,
    "fsub": arith.SubFOp,
    "fmul": arith.MulFOp,
    "fdiv": arith.DivFOp,
    "frem": arith.RemFOp,
    "icmp": arith.CmpIOp,
    "fcmp": arith.CmpFOp,
    "select": arith.SelectOp,
    "trunc": arith.TruncIOp,
    "sext": arith.ExtSIOp,
    "zext": arith.ExtUIOp,
    "fptrunc": arith.TruncFOp,
    "fpext": arith.ExtFOp,
    "sitofp": arith.SIToFPOp,
    "uitofp": arith.UIToFPOp,
    "fptosi": arith.FPToSIOp,
    "fptoui": arith.FPToUIOp,
    "br": cf.BranchOp,
    "cond_br": cf.CondBranchOp,
    "switch": cf.SwitchOp,
    "intr.smax": arith.MaxSIOp,
    "intr.smin": arith.MinSIOp,
    "intr.umax": arith.MaxUIOp,
    "intr.umin": arith.MinUIOp,
    "intr.maxnum": arith.MaxNumFOp,
    "intr.minnum": arith.MinNumFOp,
    "intr.maximum": arith.MaximumFOp,
    "intr.minimum": arith.MinimumFOp,
    "intr.fabs": math.AbsFOp,
    "intr.pow": math.PowFOp,
    "intr.rint": math.RoundEvenOp,
    "intr.nearbyint": math.RoundEvenOp,
    **{f"intr.{name}": OP_CLASSES[f"math.{name}"] for name in _SAME_IN_MATH.split()},
}


@register_pass("raise-llvm-arithmetic")
def raise_arithmetic(root: Operation, options: CompileOptions) -> None:
    """Write the llvm dialect's numbers, arithmetic and branches with arith, math and cf."""
    for op in root.walk():
        if op.dialect != "llvm" or isinstance(op.parent_op, llvm.GlobalOp | llvm.AliasOp):
            continue
        rewriter = Rewriter.before(op)
        if (raised := _raised(rewriter, op)) is not None:
            rewriter.replace(op, raised)


def _raised(rewriter: Rewriter, op: Operation) -> Operation | None:
    name = op.name.removeprefix("llvm.")
    if isinstance(op, llvm.ConstantOp | llvm.ZeroOp | llvm.UndefOp):
        value = _number(op)
        return None if value is None else arith.ConstantOp(value)
    if isinstance(op, llvm.HasFastMath) and name == "intr.fmuladd":
        flags = arith.FastMathAttr(op.fastmath.flags | {"contract"})
        product = rewriter.value(arith.MulFOp(*op.operands[:2], fastmath=flags))
        return arith.AddFOp(product, op.operands[2], fastmath=flags)
    if name == "intr.exp10":  # which neither a GPU nor every C library has
        operands = arith.constant(rewriter, op.result.type, 10), *op.operands
        return math.PowFOp.create(operands, op.result_types, _attributes(op, math.PowFOp))
    cls = _COUNTERPARTS.get(name)
    if name == "intr.powi" and not isinstance(op.result.type, VectorType):
        cls = math.FPowIOp
    if cls is None or (name == "icmp" and element_type(op.operands[0].type).is_scalar):
        return None
    return cls.create(op.operands, op.result_types, _attributes(op, cls), (), op.successors)


def _attributes(op: Operation, cls: type[Operation]) -> dict[str, Attribute]:
    attributes = dict(op.attributes)
    if isinstance(op, llvm.HasFastMath):
        attributes["fastmath"] = arith.FastMathAttr(op.fastmath.flags)
    if isinstance(op, llvm.HasOverflowFlags):
        attributes["overflowFlags"] = arith.OverflowAttr(op.overflow)
    return {key: value for key, value in attributes.items() if key in cls.schema.inherent}


def _number(op: llvm.ConstantOp | llvm.ZeroOp | llvm.UndefOp) -> TypedAttr | None:
    type_, value = op.result.type, op.attributes.get("value")
    match value, type_:
        case None, _ if not isinstance(element_type(type_), llvm.LLVMType):
            return number_attr(type_, 0)
        case IntegerAttr(), IntegerType():
            return IntegerAttr(type_, value.signed if value.type.width > 1 else value.value)
        case FloatAttr(), _:
            return IntegerAttr(type_, value.bits) if isinstance(type_, IntegerType) else value
        case DenseElementsAttr(), VectorType() if value.type.element is type_.element:
            return DenseElementsAttr(type_, value.data)
    return None
