"""The code that runs on a worker: one call, whose warnings are returned with its result."""

import pickle
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, local
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from unseen.exceptions import InputError

type CapturedWarnings = list[tuple[type[Warning], str]]


class _ThreadWarningRecorder:
    """Records warnings per thread, although warning filters are shared by the whole process."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._thread_state = local()
        self._exit_stack = ExitStack()
        self._active_task_count = 0

    @contextmanager
    def capture_warnings(self) -> Iterator[CapturedWarnings]:
        self._thread_state.captured = []
        with self._lock:
            if not self._active_task_count:
                self._exit_stack.enter_context(warnings.catch_warnings(action="always"))
                self._original_showwarning = warnings.showwarning
                warnings.showwarning = self._record_warning
            self._active_task_count += 1
        try:
            yield self._thread_state.captured
        finally:
            del self._thread_state.captured
            with self._lock:
                self._active_task_count -= 1
                if not self._active_task_count:
                    self._exit_stack.close()

    def _record_warning(
        self, message: Warning | str, category: type[Warning], *location: Any, **_: Any
    ) -> None:
        if not hasattr(self._thread_state, "captured"):
            self._original_showwarning(message, category, *location)
            return
        is_convergence_warning = issubclass(category, ConvergenceWarning)
        portable_category = ConvergenceWarning if is_convergence_warning else UserWarning
        self._thread_state.captured.append((portable_category, str(message)))


_WARNING_RECORDER = _ThreadWarningRecorder()


def run_task(pickled_call: bytes, shared: Any) -> tuple[Any, CapturedWarnings]:
    """Run a call. It is unpickled here, not by Dask, so that a missing module can be named."""
    try:
        function, arguments = pickle.loads(pickled_call)
    except (ImportError, AttributeError) as error:
        raise InputError("cluster-model-code-missing", error=str(error)) from None
    with _WARNING_RECORDER.capture_warnings() as captured_warnings:
        return function(shared, *arguments), captured_warnings
