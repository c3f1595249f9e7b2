"""Turns the server's failures into exceptions, and the fields that they name into keywords."""

import re
from collections.abc import Iterable
from typing import Any

from malkus.errors import (
    Error,
    ModelError,
    NoSolutionError,
    Problem,
    RequestError,
    RunError,
    ServerError,
)

# The keywords that do not have their field's name, with how the field's path ends.
RENAMED = {
    "input": "overrides.inputs",
    "vary_init": "vary.init",
    "resume": "checkpoint",
    "save_checkpoint": "return_checkpoint",
    "runs": "table",
    "reduce": "statistics",
    "keep_maxima": "maxima",
    "exclude": "excluded",
    "fix": "fixed",
    "float": "single_precision",
    "fmi": "fmi_version",
    "no_validate": "skip_validation",
}


def keyword_of(mention: Any) -> str:
    """Return how a Python user would give the field, such as `set={"k": VALUE}`."""
    renamed = (word for word, end in RENAMED.items() if f".{mention.field}".endswith(f".{end}"))
    keyword = next(renamed, mention.field.rpartition(".")[2])

    def literal(text: str) -> str:
        return text if re.fullmatch(r"VALUE|H|-?[\d.]+(e[-+]?\d+)?", text) else f'"{text}"'

    if not mention.value:
        return f"`{keyword}`"
    if "=" not in mention.value:
        return f"`{keyword}={literal(mention.value)}`"
    pairs = (
        item.partition("=") for item in re.split(r",(?=[^=,()\[\]]*(?:\[[^]]*\])?=)", mention.value)
    )
    entries = ", ".join(f'"{name.strip()}": {literal(value)}' for name, _, value in pairs)
    return f"`{keyword}={{{entries}}}`"


def with_keywords(text: str, mentions: Iterable[Any], field: str, index: int = 0) -> str:
    """Return a message's text, with a keyword wherever it names a field of the request."""
    encoded = text.encode()
    for mention in reversed(list(mentions)):
        if mention.text == field and mention.index == index:
            word = keyword_of(mention).encode()
            encoded = encoded[: mention.start] + word + encoded[mention.end :]
    return encoded.decode(errors="replace")


def problem_of(problem: Any) -> Problem:
    message = with_keywords(problem.message, problem.mentions, "message")
    text = with_keywords(problem.text, problem.mentions, "text")
    return Problem(message, problem.path, problem.file, problem.line, problem.column, text)


def model_error(message: str, problems: Iterable[Any]) -> ModelError:
    error = ModelError(message)
    error.problems = tuple(map(problem_of, problems))
    if error.problems:
        _, error.path, error.file, error.line, error.column, _ = error.problems[0]
    return error


def run_error(failure: Any, message: str = "") -> RunError:
    from malkus._commands.results import Statistics, read

    cause = with_keywords(failure.cause, failure.mentions, "cause")
    error = RunError(message or f"failed at t = {failure.t:.15g}: {cause}")
    error.time, error.path, error.cause = failure.t, failure.path, cause
    if failure.HasField("statistics"):
        error.statistics = read(Statistics, failure.statistics)
    return error


def error_of(code: str, message: str, details: bytes) -> Error:
    from malkus.v1 import errors_pb2, mention_pb2, model_pb2, run_pb2

    found = {
        detail.type_url.rpartition(".")[2]: detail.value
        for detail in errors_pb2.ErrorStatus.FromString(details).details
    }
    mentions = mention_pb2.Mentions.FromString(found.get("Mentions", b"")).mentions
    message = with_keywords(message, mentions, "message")
    if "Problems" in found:
        return model_error(message, model_pb2.Problems.FromString(found["Problems"]).problems)
    if "RunFailure" in found:
        return run_error(run_pb2.RunFailure.FromString(found["RunFailure"]), message)
    # gRPC refuses a large message before the server sees it, with the code that means "busy".
    if code == "RESOURCE_EXHAUSTED" and "larger than max" in message:
        return RequestError(f"the request is over the server's --max-request-bytes: {message}")
    kinds = {
        "INVALID_ARGUMENT": RequestError,
        "ABORTED": RunError,
        "FAILED_PRECONDITION": NoSolutionError,
    }
    if code in kinds:
        return kinds[code](message)
    if code == "UNAUTHENTICATED":
        message += "; give `token` to malkus.connect, or set MALKUS_TOKEN"
    if code == "UNIMPLEMENTED":
        message = "the server does not have this command, so it is probably older than the package"
    error = ServerError(message)
    error.code = code
    return error
