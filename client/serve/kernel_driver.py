"""Runs in a sandbox, between snapfs serve and one Jupyter kernel.

Its input is lines of JSON. The first is the text of kernel_setup.py. Each of the others is an
execution, or null to interrupt the last. The start and each execution are answered with lines of
JSON and then a NUL.
"""
from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}


def emit(kind: str, **fields: Any) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def end_answer() -> None:
    print(end="\0", flush=True)


def without_quotes(text: str) -> str:
    try:
        is_string = text[:1] in "'\"" and isinstance(ast.literal_eval(text), str)
    except (SyntaxError, ValueError):
        return text
    return text[1:-1] if is_string else text


def emit_result(data: dict[str, Any], is_main: bool) -> None:
    fields = {FORMATS[kind]: value for kind, value in data.items() if kind in FORMATS}
    extra = {kind: value for kind, value in data.items() if kind not in FORMATS}
    if "text" in fields:
        fields["text"] = without_quotes(fields["text"])
    emit("result", is_main_result=is_main, extra=extra, **fields)


def emit_message(kind: str, content: dict[str, Any], nanoseconds: int) -> None:
    if kind == "stream":
        emit(content["name"], text=content["text"], timestamp=nanoseconds)
    elif kind in ("execute_result", "display_data"):
        emit_result(content["data"], kind == "execute_result")
    elif kind == "error":
        traceback = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(content["traceback"]))
        emit("error", name=content["ename"], value=content["evalue"], traceback=traceback)
    elif kind == "execute_input":
        emit("number_of_executions", execution_count=content["execution_count"])


def find_kernel(language: str) -> str:
    specs = importlib.import_module("jupyter_client.kernelspec").KernelSpecManager().get_all_specs()
    for name in [name for name in ("python3", *specs) if name in specs]:
        if language.lower() in (name, specs[name]["spec"].get("language", "").lower()):
            return str(name)
    sys.exit(f"the sandbox has no Jupyter kernel for {language}")


class Kernel:
    def __init__(self, language: str, directory: str, setup: str) -> None:
        jupyter = importlib.import_module("jupyter_client")
        # Without a kernel of its own, IPython runs shell scripts.
        self.prefix = "%%bash\n" if language == "bash" else ""
        self.is_python = language.lower() in ("python", "bash")
        self.manager = jupyter.KernelManager(
            kernel_name=find_kernel("python" if self.is_python else language),
            connection_file=os.path.join(directory, "connection.json"),
        )
        if self.is_python:
            self.manager.transport, self.manager.ip = "ipc", os.path.join(directory, "socket")
        self.manager.start_kernel(
            env={"IPYTHONDIR": directory, **os.environ},
            extra_arguments=["--HistoryManager.enabled=False"] if self.is_python else [],
            cwd=directory if self.is_python else None,  # no file may stand in for its modules
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready()
        self.has_variables = False
        if self.is_python:
            self.tell(f"exec({setup!r}, {{}}); __import__('os').chdir({os.getcwd()!r})")

    def tell(self, code: str) -> None:
        self.client.execute(code, silent=True, stop_on_error=False)

    def set_variables(self, variables: dict[str, str]) -> None:
        if variables or self.has_variables:
            self.tell(f"get_ipython().snapfs_set_variables({variables!r})")
        self.has_variables = bool(variables)

    def next_message(self, request: str) -> Any:
        """Returns None after a while without one."""
        try:
            message = self.client.get_iopub_msg(timeout=0.1)
        except queue.Empty:
            if not self.manager.is_alive():
                sys.exit("the kernel has died, and its variables are lost")
            return None
        return message if message["parent_header"].get("msg_id") == request else None

    def execute(self, code: str, variables: dict[str, str], abandoned: threading.Event) -> None:
        if variables and not self.is_python:
            emit("error", name="KernelError", value="envs needs python or bash", traceback="")
            return
        self.set_variables(variables)
        request = self.client.execute(self.prefix + code, allow_stdin=False, stop_on_error=False)
        interrupt_at = 0.0
        while True:
            message = self.next_message(request)
            if message and message["content"].get("execution_state") == "idle":
                break
            if message:
                emit_message(message["msg_type"], message["content"], time.time_ns())
            # A kernel ignores an interrupt that comes before the code has begun, so it is repeated.
            if abandoned.is_set() and time.monotonic() >= interrupt_at:
                self.manager.interrupt_kernel()
                interrupt_at = time.monotonic() + 1
        with contextlib.suppress(queue.Empty):
            while True:
                self.client.get_shell_msg(timeout=0)


def read_executions(executions: queue.Queue[Any]) -> None:
    abandoned = threading.Event()
    for line in sys.stdin:
        execution = json.loads(line)
        if execution is None:
            abandoned.set()
        else:
            abandoned = threading.Event()
            executions.put((execution, abandoned))
    executions.put((None, abandoned))


def serve(kernel: Kernel) -> None:
    executions: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=read_executions, args=(executions,), daemon=True).start()
    end_answer()
    while True:
        execution, abandoned = executions.get()
        if execution is None:
            return
        if not abandoned.is_set():
            kernel.execute(execution["code"], execution.get("env") or {}, abandoned)
        end_answer()


def main() -> None:
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or a warning hides the cause of a failure
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("the kernel was stopped"))
    with tempfile.TemporaryDirectory(prefix="kernel-", dir="/dev/shm") as directory:
        try:
            kernel = Kernel(sys.argv[2], directory, json.loads(sys.stdin.readline()))
        except ImportError:
            sys.exit("the sandbox has no Jupyter kernel; install ipykernel in the template")
        try:
            serve(kernel)
        finally:
            kernel.manager.shutdown_kernel(now=True)


main()
