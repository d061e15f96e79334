"""Runs in a sandbox, between snapfs serve and one Jupyter kernel.

Each line of input is an execution, or null to interrupt those before it. Each execution, and the
start, is answered with lines of JSON and then a NUL.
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

# What a Python kernel is told first. The formatters import nothing until they are used.
PREPARATION = r'''
def _snapfs_prepare():
    import json, os
    from IPython.core.formatters import JSONFormatter

    def chart(figure):
        try:
            from e2b_charts import chart_figure_to_dict
        except ImportError:
            return None
        return chart_figure_to_dict(figure)

    def table(frame):
        rows = json.loads(frame.to_json(orient="values", date_format="iso", default_handler=str))
        return {str(name): [row[i] for row in rows] for i, name in enumerate(frame.columns)}

    def plain(value):
        try:
            return json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError):
            return None

    display = get_ipython().display_formatter
    for kind, module, name, function in [
        ("e2b/chart", "matplotlib.figure", "Figure", chart),
        ("e2b/data", "pandas.core.frame", "DataFrame", table),
        ("e2b/data", "pandas", "DataFrame", table),
    ]:
        if kind not in display.formatters:
            display.formatters[kind] = JSONFormatter(parent=display, print_method="_repr_e2b_")
            display.active_types = display.active_types + [kind]
        display.formatters[kind].for_type_by_name(module, name, function)
    for container in (dict, list):
        display.formatters["application/json"].for_type(container, plain)

    replaced = {}

    def set_variables(variables):
        for name, value in replaced.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})
        replaced.clear()
        replaced.update({name: os.environ.get(name) for name in variables})
        os.environ.update(variables)

    get_ipython().snapfs_set_variables = set_variables

_snapfs_prepare()
del _snapfs_prepare
'''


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
    def __init__(self, language: str, directory: str) -> None:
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
            env={"IPYTHONDIR": directory, "PYDEVD_DISABLE_FILE_VALIDATION": "1", **os.environ},
            extra_arguments=["--HistoryManager.enabled=False"] if self.is_python else [],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready()
        self.has_variables = False
        if self.is_python:
            self.tell(PREPARATION)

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
            emit("error", name="KernelError", value="this language takes no envs", traceback="")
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
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("the kernel was stopped"))
    with tempfile.TemporaryDirectory(prefix="kernel-", dir="/dev/shm") as directory:
        try:
            kernel = Kernel(sys.argv[2], directory)
        except ImportError:
            sys.exit("the sandbox has no Jupyter kernel; install ipykernel in the template")
        try:
            serve(kernel)
        finally:
            kernel.manager.shutdown_kernel(now=True)


main()
