"""Writes Python's, NumPy's and SymPy's values as a model file has them."""

import functools
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

# The names that were declared as functions, each with its argument: {x: t} for x(t). With None, any
# arguments will do.
Functions: TypeAlias = Mapping[str, Any]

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
    """Return x for SymPy's x(t)."""
    if not is_sympy(value):
        return None
    from sympy.core.function import AppliedUndef

    return value.name if isinstance(value, AppliedUndef) and len(value.args) == 1 else None


def variable_of(key: Any) -> Any:
    """Return x(t) for its first derivative, and any other key as it is."""
    is_rate = is_sympy(key) and key.is_Derivative and key.derivative_count == 1
    return key.expr if is_rate else key


def plain(value: Any, ports: Functions | None = None) -> Any:
    """Return None, a truth, a number, text, or a list of such. x(t) is x, if that is in `ports`."""
    if value is None or isinstance(value, bool | str):
        return value
    if is_sympy(value):
        if hasattr(value, "tolist"):
            rows = plain(value.tolist(), ports)
            return [row[0] for row in rows] if value.shape[1:] == (1,) else rows
        if getattr(value, "is_number", False) and value.is_real:
            return int(value) if value.is_Integer else float(value)
        return _printer()(ports or {}).doprint(value)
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
    from sympy.printing.precedence import PRECEDENCE
    from sympy.printing.str import StrPrinter

    class Printer(StrPrinter):  # type: ignore[misc]
        def __init__(self, ports: Functions) -> None:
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

        def _print_MatMul(self, product: Any) -> str:
            factor, matrices = product.as_coeff_matrices()
            text = " @ ".join(self.parenthesize(each, PRECEDENCE["Mul"]) for each in matrices)
            return f"({text})" if factor == 1 else f"(({self._print(factor)})*({text}))"

        def _print_MatPow(self, power: Any) -> str:
            base, exponent = power.args
            if not (exponent.is_Integer and exponent > 0):
                raise TypeError(f"a model cannot hold {power}; write it as text, with solve(A, b)")
            return f"({' @ '.join([f'({self._print(base)})'] * int(exponent))})"

        _print_Inverse = _print_MatPow

        def _print_Transpose(self, matrix: Any) -> str:
            return f"transpose({self._print(matrix.arg)})"

        def _value_at(self, call: Any, time: Any) -> str:
            """x(t) is x, and x(t - lag) its delay."""
            if time is None or call.args == (time,):
                return call.name
            lag = (time - call.args[0]).expand()
            if len(call.args) > 1 or not call.args[0].has(time) or lag.is_negative:
                raise TypeError(
                    f"{call} is neither {call.name}({time}) nor its delay {call.name}({time} - lag)"
                )
            return f"delay({call.name}, {self._print(lag)})"

        def _print_Function(self, call: Any) -> str:
            name = type(call).__name__
            if isinstance(call, AppliedUndef):
                if name in self.ports:
                    return self._value_at(call, self.ports[name])
            elif name in REWRITTEN:
                return REWRITTEN[name].format(f"({self._print(call.args[0])})")
            return super()._print_Function(call)

    return Printer
