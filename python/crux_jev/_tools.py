"""A function that runs only as the policy allows."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from inspect import BoundArguments, Parameter
from typing import Any, cast

from ._decision import Decision
from ._errors import Invalid, NotJson, Refused
from ._frameworks import caller, deliver
from ._judge import Judge, Steps, finish, finish_async
from ._values import as_judged, to_json

_current: ContextVar[Decision | None] = ContextVar("crux_jev_decision", default=None)


def current_decision() -> Decision | None:
    """Inside a governed tool, the Decision that allowed it, whose mandate an executor may want."""
    return _current.get()


class GovernedTool:
    def __init__(
        self,
        tool: Callable[..., Any],
        judge: Judge,
        name: str | None,
        judge_result: bool,
        unjudged: Collection[str],
        on_refusal: str | None,
    ) -> None:
        _check_tool(tool)
        self._tool = tool
        self._judge = judge
        self._on_refusal = on_refusal
        self._name = name or getattr(tool, "__name__", None)
        self._judge_result = judge_result
        self._signature = inspect.signature(tool)
        if not self._name:
            raise _bad_tool("the tool has no name", "pass name=")
        if on_refusal not in (None, "raise", "return"):
            raise _bad_tool("on_refusal is not known", 'pass "raise" or "return"')
        if isinstance(unjudged, str) or not set(unjudged) <= set(self._signature.parameters):
            raise _bad_tool("unjudged names something that is not a parameter", "pass a list of parameters' names")
        self._unjudged = {*unjudged, *_receiver(tool, self._signature)}

    def wrapper(self) -> Callable[..., Any]:
        @functools.wraps(self._tool)
        def run(*args: Any, **kwargs: Any) -> Any:
            called_by, bound = caller(), self._bind(args, kwargs)
            decision = finish(self._judge_call(bound))
            if isinstance(decision, Refused):
                return self._refuse(decision, called_by)
            with self._allowed(bound, decision):
                result = self._tool(*bound.args, **bound.kwargs)
            if not self._judge_result:
                return result
            return finish(self._judge_response(decision, result, called_by))

        @functools.wraps(self._tool)
        async def run_async(*args: Any, **kwargs: Any) -> Any:
            called_by, bound = caller(), self._bind(args, kwargs)
            decision = await finish_async(self._judge_call(bound))
            if isinstance(decision, Refused):
                return self._refuse(decision, called_by)
            with self._allowed(bound, decision):
                result = await self._tool(*bound.args, **bound.kwargs)
            if not self._judge_result:
                return result
            return await finish_async(self._judge_response(decision, result, called_by))

        return run_async if _is(inspect.iscoroutinefunction, self._tool) else run

    def _refuse(self, refusal: Refused, called_by: str) -> str:
        if self._on_refusal is None:
            return deliver(refusal, called_by)
        if self._on_refusal == "return":
            return refusal.for_model
        raise refusal

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def _judged(self) -> Iterator[Parameter]:
        return (each for each in self._signature.parameters.values() if each.name not in self._unjudged)

    def _judge_call(self, bound: BoundArguments) -> Steps[Decision | Refused]:
        args: dict[str, Any] = {}
        for parameter in self._judged():
            value = bound.arguments[parameter.name]
            # Keywords stand beside the named arguments, where a rule about `args.command` looks.
            members = value if parameter.kind is Parameter.VAR_KEYWORD else {parameter.name: value}
            if members.keys() & args.keys():
                raise Invalid(f"two arguments of {self._name} have one name", "duplicate_key", "rename one of them")
            subject = f"the argument `{parameter.name}` of {self._name}"
            args.update(_to_json(members, subject, "pass plain JSON, or name the parameter in unjudged="))
        return (yield from self._ask({"payload": {"tool": self._name, "args": args}}, tool_ran=False))

    @contextlib.contextmanager
    def _allowed(self, bound: BoundArguments, decision: Decision) -> Iterator[None]:
        """Puts the Decision's arguments in place of the caller's, for the length of the call."""
        args = _payload(decision)["args"]
        for parameter in self._judged():
            given = bound.arguments[parameter.name]
            if parameter.kind is Parameter.VAR_KEYWORD:
                allowed = {key: as_judged(given.get(key), value) for key, value in args.items()}
            elif parameter.name in args:
                allowed = as_judged(given, args.pop(parameter.name))
            else:
                raise _bad_tool(f"the policy masks the name of a parameter of {self._name}", "rename the parameter")
            bound.arguments[parameter.name] = allowed
        token = _current.set(decision)
        try:
            yield
        finally:
            _current.reset(token)

    def _judge_response(self, call: Decision, result: object, called_by: str) -> Steps[Any]:
        fix = "return plain JSON, or pass judge_result=False"
        response = _to_json(result, f"{self._name} ran, but its result", fix)
        payload = {**_payload(call), "response": response}
        behavior = {"phase": "post", "pipeline_id": call.pipeline_id, "payload": payload}
        decision = yield from self._ask(behavior, tool_ran=True)
        if isinstance(decision, Refused):
            return self._refuse(decision, called_by)
        return as_judged(result, _payload(decision)["response"])

    def _ask(self, behavior: dict[str, Any], *, tool_ran: bool) -> Steps[Decision | Refused]:
        subject = f"{self._name} ran, but its result" if tool_ran else f"this call of {self._name}"
        return self._judge.ask({"type": "TOOL_CALL", "cwd": os.getcwd(), **behavior}, subject, tool_ran)


def _payload(allowed: Decision) -> dict[str, Any]:
    return cast("dict[str, Any]", allowed.payload)


def _to_json(value: object, subject: str, fix: str) -> Any:
    try:
        return to_json(value)
    except NotJson as error:
        raise NotJson(f"{subject} cannot be judged: {error.message}", error.code, fix) from None


def _check_tool(tool: object) -> None:
    if not callable(tool) or isinstance(tool, staticmethod | type):
        raise _bad_tool("the tool is not a function", "put the decorator directly above the def")
    if _is(inspect.isgeneratorfunction, tool) or _is(inspect.isasyncgenfunction, tool):
        raise _bad_tool("a generator runs after its call is judged, and its items are not", "return a list")


def _is(test: Callable[[Any], bool], tool: object) -> bool:
    """Whether the function, or the `__call__` of a callable object, passes `test`."""
    return test(tool) or test(type(tool).__call__)


def _receiver(tool: Callable[..., Any], signature: inspect.Signature) -> list[str]:
    """`self` or `cls`, if the tool is a method that is not yet bound."""
    owner = getattr(tool, "__qualname__", "").rpartition(".")[0]
    if not owner or owner.endswith("<locals>") or inspect.ismethod(tool):
        return []
    return [name for name in list(signature.parameters)[:1] if name in ("self", "cls")]


def _bad_tool(message: str, fix: str) -> Invalid:
    return Invalid(message, "bad_tool", fix)
