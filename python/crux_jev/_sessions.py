"""The open engines, shared by every thread and never carried across a fork.

SQLite keeps its record of file locks in the process. A child that inherits an open connection
believes that it holds locks which it does not, even through a new connection, and can corrupt the
ledger. So a fork waits for calls in flight, and then closes every engine.
"""

import os
import threading
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeAlias, TypeVar

from ._errors import Unavailable
from ._native import Session

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Place: TypeAlias = tuple[str | None, str | None, str | None, bool]
_MAX_OPEN = 8
# Bounded, because a callable in Jev's place might itself be waiting for the thread that forks.
_FORK_WAIT_SECONDS = 35.0


class _Open:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._path = session.ledger_path()
        self._file = self._identify()

    def is_current(self) -> bool:
        """False once the ledger is replaced or removed: what was written to the old file would be lost."""
        return self._file == self._identify()

    def note_new_ledger(self) -> None:
        self._file = self._file or self._identify()

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._path or "")
        except OSError:
            return None
        return status.st_dev, status.st_ino


class _Sessions:
    def __init__(self) -> None:
        self._open: dict[object, _Open] = {}
        self._changed = threading.Condition()
        self._calls: list[int] = []  # The thread of each call in flight.
        self._forks = 0
        self._inherited_a_call = False

    def call(
        self,
        place: _Place,
        method: Callable[Concatenate[Session, _P], _T],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> _T:
        """Calls a method of the session for `place`, which is the arguments of `Session`."""
        thread = threading.get_ident()
        with self._changed:
            if self._inherited_a_call:
                raise Unavailable(
                    "this process was forked during a call, so it cannot use a ledger safely",
                    "forked_during_call",
                    "start the process with the spawn or forkserver method",
                )
            self._changed.wait_for(lambda: not self._forks or thread in self._calls)
            self._calls.append(thread)
        try:
            # No variable holds the session, or a kept traceback would keep it open.
            return method(self._session(place), *args, **kwargs)
        finally:
            with self._changed:
                self._calls.remove(thread)
                self._changed.notify_all()
                self._note_new_ledgers()

    def _note_new_ledgers(self) -> None:
        for entry in self._open.values():
            entry.note_new_ledger()

    def _session(self, place: _Place) -> Session:
        key = (*place, *os.environ.copy().items())
        with self._changed:
            entry = self._open.pop(key, None)
            if entry is None or not entry.is_current():
                entry = _Open(Session(*place))
            self._open[key] = entry
            if len(self._open) > _MAX_OPEN:
                del self._open[next(iter(self._open))]
            return entry.session

    def before_fork(self) -> None:
        thread = threading.get_ident()
        self._changed.acquire()
        self._forks += 1
        self._changed.wait_for(lambda: all(caller == thread for caller in self._calls), _FORK_WAIT_SECONDS)
        self._open.clear()

    def in_parent(self) -> None:
        self._forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def in_child(self) -> None:
        self._changed = threading.Condition()
        self._forks = 0
        self._inherited_a_call = bool(self._calls)


_sessions = _Sessions()
call = _sessions.call

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_sessions.before_fork, after_in_parent=_sessions.in_parent, after_in_child=_sessions.in_child
    )
