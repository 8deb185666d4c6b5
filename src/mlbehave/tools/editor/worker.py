"""A process that holds the project open. behave's state is global, and only a process can be stopped at any moment."""

import multiprocessing
import os
import signal
from contextlib import suppress
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from mlbehave.errors import CannotJudge, in_a_line


class Stopped(CannotJudge):
    pass


class Worker:
    """It starts when it is first asked, and again whenever a file that it has read has changed."""

    def __init__(self, root: Path, defines: dict[str, str]) -> None:
        self._arguments = root, defines
        self._turn, self._life = Lock(), Lock()
        self._process: Any = None
        self._pipe: Any = None
        self._stops = 0
        #: What it is doing, and how many of how many rows it has scored.
        self.progress = "", 0, 0

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls a method of `EditorService`."""
        stops = self._stops
        with self._turn:
            kind, answer = self._exchange(stops, (method, arguments))
            if kind == "stale":
                self._end()
                kind, answer = self._exchange(stops, (method, arguments))
            if kind == "broken":
                self._end()
        if kind != "answer":
            raise CannotJudge(answer)
        return answer

    def ask_if_idle(self, method: str, *arguments: Any) -> None:
        """It does not wait for the answer, since a browser has only a few connections."""

        def ask() -> None:
            with suppress(CannotJudge):
                self.ask(method, *arguments)

        if not self._turn.locked():
            Thread(target=ask, daemon=True).start()

    def stop(self) -> None:
        """Ends what it is doing, and what is waiting for its turn."""
        with self._life:
            self._stops += 1
        self._end()

    def _exchange(self, stops: int, question: object) -> tuple[str, Any]:
        self.progress = "", 0, 0
        with self._life:
            if stops != self._stops:
                raise Stopped("It was stopped.")
            pipe = self._pipe if self._process and self._process.is_alive() else self._start()
        try:
            pipe.send(question)
            while (message := pipe.recv())[0] == "progress":
                self.progress = message[1]
            return message  # type: ignore[no-any-return]
        except (EOFError, OSError) as error:
            if stops != self._stops:
                raise Stopped("It was stopped.") from error
            return "broken", "The program that holds the model ended without a word. It may have run out of memory."

    def _start(self) -> Any:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, *self._arguments))
        self._process.start()
        far_end.close()
        return self._pipe

    def _end(self) -> None:
        with self._life:
            if process := self._process:
                self._process = None
                _kill(process.pid)
                process.join()


def _kill(process: int) -> None:
    """With any that the model has started, where there are groups of processes."""
    with suppress(AttributeError, OSError):
        os.killpg(process, signal.SIGKILL)
    with suppress(OSError):
        os.kill(process, signal.SIGTERM)


def _end_with_the_editor() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    _kill(os.getpid())


def _serve(pipe: Any, root: Path, defines: dict[str, str]) -> None:
    with suppress(AttributeError):
        os.setsid()
    Thread(target=_end_with_the_editor, daemon=True).start()
    from mlbehave.tools.editor.service import desk

    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        question = pipe.recv()
        try:
            with desk(root, defines, lambda *progress: pipe.send(("progress", progress))) as opened:
                pipe.send(_answer(opened, *question))
                while question := pipe.recv():
                    pipe.send(("stale", None) if opened.is_stale else _answer(opened, *question))
        except CannotJudge as error:
            pipe.send(("broken", str(error)))


def _answer(desk: object, method: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return "answer", getattr(desk, method)(*arguments)
    except CannotJudge as error:
        return "refusal", str(error)
    except (Exception, SystemExit) as error:
        return "broken", f"It stopped on {in_a_line(error)}"
