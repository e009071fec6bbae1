"""A thread pool for calls that take microseconds, where a Future's locks are a real cost."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class _Task:
    """All of a Future that grpcio uses."""

    __slots__ = ("arguments", "callbacks", "done", "function")

    def __init__(self, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self.function, self.arguments, self.done = function, arguments, False
        self.callbacks: list[Callable[[_Task], object]] = []

    def add_done_callback(self, callback: Callable[["_Task"], object]) -> None:
        self.callbacks.append(callback)
        if self.done:
            self.call_back()

    def call_back(self) -> None:
        # Both threads may get here, and only one can pop a callback.
        while self.callbacks:
            try:
                callback = self.callbacks.pop()
            except IndexError:
                return
            callback(self)


class LeanPool(ThreadPoolExecutor):
    """Wakes the thread that slept last, whose memory is still warm. grpcio insists on the base."""

    def __init__(self, threads: int) -> None:
        super().__init__(1)
        self._tasks: deque[_Task] = deque()
        self._sleepers: list[threading.Lock] = []
        self._guard, self._thread_count = threading.Lock(), threads
        for _ in range(threads):
            threading.Thread(target=self._work, daemon=True).start()

    def running(self) -> int:
        return self._thread_count - len(self._sleepers)

    def load(self) -> int:
        """The tasks that wait or run. One that a thread is just waking for counts twice."""
        return len(self._tasks) + self._thread_count - len(self._sleepers)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Any:
        task = _Task(function, arguments)
        with self._guard:
            self._tasks.append(task)
            if self._sleepers:
                self._sleepers.pop().release()
        return task

    def _work(self) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while True:
            with self._guard:
                task = self._tasks.popleft() if self._tasks else None
                if task is None:
                    self._sleepers.append(alarm)
            if task is None:
                alarm.acquire()
            else:
                task.function(*task.arguments)  # grpcio catches what a handler raises
                task.done = True
                task.call_back()


class InlinePool(ThreadPoolExecutor):
    """Runs a task in the thread that submits it, which the task must not keep waiting."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Any:
        task = _Task(function, arguments)
        function(*arguments)
        task.done = True
        return task
