"""Writes Python's, NumPy's and SymPy's values as a model file has them."""

import functools
import numbers
import os
import sys
from collections.abc import Collection, Iterable
from typing import Any

# SymPy's functions that the language lacks.
REWRITTEN = {
    "sech": "(1/cosh({0}))",
    "csch": "(1/sinh({0}))",
    "coth": "(1/tanh({0}))",
    "acot": "if({0} == 0, pi/2, atan(1/{0}))",
    "asec": "acos(1/{0})",
    "acsc": "asin(1/{0})",
    "acoth": "atanh(1/{0})",
    "asech": "acosh(1/{0})",
    "acsch": "asinh(1/{0})",
    "erfc": "(1 - erf({0}))",
    "sinc": "if({0} == 0, 1, sin({0})/{0})",
    "frac": "mod({0}, 1)",
    # SymPy takes symbols for complex, and turns Abs(exp(x)) into exp(re(x)).
    "re": "{0}",
    "im": "(0*{0})",
    "conjugate": "{0}",
}


def is_sympy(value: object) -> bool:
    sympy = sys.modules.get("sympy")
    return sympy is not None and isinstance(value, sympy.Basic | sympy.MatrixBase)


def function_name(value: Any) -> str | None:
    """Return x for SymPy's x(t), and for its derivative."""
    if not is_sympy(value):
        return None
    from sympy.core.function import AppliedUndef, Derivative

    if isinstance(value, Derivative) and value.derivative_count == 1:
        value = value.expr
    return value.name if isinstance(value, AppliedUndef) and len(value.args) == 1 else None


def plain(value: Any, ports: Collection[str] = ()) -> Any:
    """Return None, a truth, a number, text, or a list of such. x(t) is x, if that is in `ports`."""
    if value is None or isinstance(value, bool | str):
        return value
    if is_sympy(value):
        if hasattr(value, "tolist"):
            rows = plain(value.tolist(), ports)
            return [row[0] for row in rows] if value.shape[1:] == (1,) else rows
        return _printer()(ports).doprint(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), ports)
    if isinstance(value, Iterable) and not isinstance(value, bytes | dict | set):
        return [plain(each, ports) for each in value]
    advice = "; the server runs no Python, so write it as text or in SymPy" * callable(value)
    raise TypeError(f"{value!r} is not a number, an array or an expression{advice}")


def formula(value: Any) -> str:
    """Return a value as the text of an expression."""
    value = plain(value)
    if isinstance(value, list):
        return f"[{', '.join(map(formula, value))}]"
    return str(value)


@functools.cache
def _printer() -> Any:
    from sympy.core.function import AppliedUndef
    from sympy.printing.str import StrPrinter

    class Printer(StrPrinter):  # type: ignore[misc]
        def __init__(self, ports: Collection[str]) -> None:
            super().__init__()
            self.ports = ports

        def _print_Float(self, number: Any) -> str:
            return repr(float(number))  # SymPy would round to 15 digits.

        _print_Exp1 = _print_EulerGamma = _print_GoldenRatio = _print_Catalan = _print_Float

        def _print_Infinity(self, number: Any) -> str:
            # The solver cannot follow a switch at infinity, and no state comes near this.
            return "1e300" if number > 0 else "-1e300"

        _print_NegativeInfinity = _print_Infinity

        def _print_ImaginaryUnit(self, number: Any) -> str:
            raise TypeError("a model has no complex numbers, so it cannot hold SymPy's I")

        def _print_Xor(self, condition: Any) -> str:
            return f"({self._print(condition.to_nnf())})"

        def _print_Function(self, call: Any) -> str:
            name = type(call).__name__
            if isinstance(call, AppliedUndef):
                if name in self.ports:
                    return name
            elif name in REWRITTEN:
                return REWRITTEN[name].format(f"({self._print(call.args[0])})")
            return super()._print_Function(call)

    return Printer
