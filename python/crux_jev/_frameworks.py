"""Getting a refusal to the model, past frameworks that hide a tool's exceptions from it.

Only the tool's immediate caller counts. Code that calls a tool itself, even from inside another
tool, must never take a refusal for a result, so any caller that is not known here gets the exception.
"""

import sys

from ._errors import Refused


def caller() -> str:
    """The name of the module that called the function which asks."""
    frame = sys._getframe(1).f_back
    return str(frame.f_globals.get("__name__")) if frame else ""


def deliver(refusal: Refused, called_by: str) -> str:
    """Returns or raises `refusal`, in the form that its caller shows to a model."""
    # The OpenAI Agents SDK, and not a program's own package of that name. Only an async tool gets
    # here: it hands a sync one to a thread pool, as any code might.
    if called_by == "agents.tool" and hasattr(sys.modules.get("agents"), "RunContextWrapper"):
        return refusal.for_model
    # LangGraph gives the model the `message` of this one kind of exception, and raises all others.
    shown = getattr(sys.modules.get("langgraph.prebuilt.tool_node"), "ToolInvocationError", None)
    if shown and called_by.startswith("langchain_core.tools."):
        members = {"for_model": refusal.for_model, "__reduce__": lambda _: refusal.__reduce__()}
        both: Refused = Exception.__new__(type(type(refusal).__name__, (type(refusal), shown), members))
        vars(both).update(vars(refusal), message=refusal.for_model)
        both.args = (refusal.for_model,)
        raise both
    raise refusal
