"""The decorator of every command's method."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def command(options: type) -> Callable[[Method], Method]:
    """Check a method's `**options` against that TypedDict, and show them in its signature."""

    def decorate(method: Method) -> Method:
        signature = inspect.signature(method)
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in options.__annotations__
        ]
        known = [parameter.name for parameter in parameters]

        @functools.wraps(method)
        def checked(self: Any, *arguments: Any, **given: Any) -> Any:
            for name in given.keys() - known:
                import difflib

                hint = "".join(
                    f"; did you mean {x}?" for x in difflib.get_close_matches(name, known, 1)
                )
                raise TypeError(f"{method.__name__}() has no keyword {name}{hint}")
            # A private server starts while the command imports gRPC and NumPy.
            self._connection.addresses()
            given = {k: v for k, v in given.items() if v is not None}
            if hasattr(self, "_source"):
                given = self._source.resolved(given)
            return method(self, *arguments, **given)

        cast(Any, checked).__signature__ = signature.replace(parameters=parameters)
        return cast(Method, checked)

    return decorate
