"""How a service says that it has done what was asked, or why it has not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from simulation_interfaces.msg import Result

from bm_sensors.core.errors import InputError, Problem
from bm_sensors.engine.engine import Engine
from bm_sensors.truth.commands import Change

Handler = Callable[[Any, Any], None]  # reads a request, and fills in its response but for `result`


class RequestError(Exception):
    """A refused request, with a code of `Result` or one of its own service's."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def unsupported(reason: str) -> RequestError:
    """Make the refusal of something that the standard allows and this run does not offer."""
    return RequestError(Result.RESULT_FEATURE_UNSUPPORTED, reason)


def failed(reason: str) -> RequestError:
    """Make the refusal that has no more specific code."""
    return RequestError(Result.RESULT_OPERATION_FAILED, reason)


def apply(engine: Engine, change: Change) -> tuple[Problem, ...]:
    """Make a change and return its warnings, or refuse the request if the engine does."""
    try:
        return engine.apply(change)
    except (InputError, ValueError) as error:
        raise failed(str(error)) from None


def with_result(handler: Handler) -> Callable[[Any, Any], Any]:
    """Make a service's callback, which reports a refusal in `result`.

    Any other error, such as a step's, ends the run. Its text is not for the caller, as it may tell
    a true state.
    """

    def serve(request: Any, response: Any) -> Any:
        try:
            handler(request, response)
            response.result.result = Result.RESULT_OK
        except RequestError as error:
            response.result = Result(result=error.code, error_message=str(error))
        return response

    return serve
