"""The environments for Harbor and mini-swe-agent. No distribution has those, so what we import of
them is stood in for, and the calls are made in their order."""

import asyncio
import importlib
import sys
from types import SimpleNamespace

import pytest
import yaml
from examples import example
from images import build_rootfs
from pythons import sample_task


class BaseEnvironment:
    mode = SimpleNamespace(value="no-network")
    network_policy = SimpleNamespace(network_mode=mode, allowed_hosts=[])
    task_env_config = SimpleNamespace(docker_image=None, workdir=None)
    environment_name, _effective_memory_mb, _effective_storage_mb = "task", 512, None

    def __init__(self, environment_dir):
        self.environment_dir = environment_dir
        self._validate_definition()

    def _merge_env(self, given):
        return given

    _resolve_user = _merge_env

    def _mount_targets(self, writable_only):
        return ["/logs/agent", "/logs/verifier"]

    async def _upload_environment_dir_after_start(self):
        pass

    async def is_dir(self, path, user):
        return (await self.exec(f"test -d {path}")).return_code == 0


class BaseModel(SimpleNamespace):
    pass


class Submitted(Exception):
    pass


STAND_INS = {
    "harbor.environments.base": {"BaseEnvironment": BaseEnvironment, "ExecResult": SimpleNamespace},
    "harbor.environments.capabilities": {"EnvironmentCapabilities": SimpleNamespace},
    "harbor.utils.env": {"is_sensitive_env_key": lambda name: "KEY" in name},
    "harbor.utils.path_filter": {"filter_paths_by_patterns": None},
    "minisweagent.exceptions": {"Submitted": Submitted},
    "minisweagent.utils.serialize": {"recursive_merge": None},
    "pydantic": {"BaseModel": BaseModel},
}


@pytest.fixture(autouse=True)
def stand_ins(snapfs, monkeypatch):
    for name, content in STAND_INS.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**content))
    for name, value in snapfs.env.items():
        monkeypatch.setenv(name, value)


async def harbors_trial(snapfs, task):
    command = example("docs/evaluations.md", "harbor run").split()
    module, name = command[command.index("--environment-import-path") + 1].split(":")
    kind, logs = getattr(importlib.import_module(module), name), snapfs.top / "logs"
    environment = kind(environment_dir=task / "environment")
    await environment.start(force_build=False)
    done = await environment.exec("echo $KEY $PWD; echo e >&2; exit 3", env={"KEY": "sesame"})
    assert vars(done) == {"stdout": "sesame /app\n", "stderr": "e\n", "return_code": 3}
    assert "sesame" not in snapfs.text("--json", "log", environment.workspace.name)
    with pytest.raises(RuntimeError, match="timed out"):
        await environment.exec("sleep 600", timeout_sec=0.1)

    await environment.upload_file(task / "instruction.md", "/logs/agent")
    await environment.upload_dir(task / "solution", "/logs/agent/solution")
    await environment.exec("ln -s /etc /logs/agent/link")
    await environment.download_dir("/logs/agent", logs)
    assert {path.name for path in logs.rglob("*")} == {"instruction.md", "solution", "solve.sh"}

    await environment.exec("while :; do echo 1 > /logs/verifier/reward.txt; sleep 0.01; done &")
    for reward in "0\n", "1\n":
        await environment.upload_dir(task / "tests", "/tests")
        await environment.exec("(/tests/test.sh; sleep 0.1) > /logs/verifier/test-stdout.txt 2>&1")
        await environment.download_dir("/logs/verifier", logs)
        assert (logs / "reward.txt").read_text() == reward
        assert (await environment.exec("/logs/agent/solution/solve.sh; ls /tests")).stdout == ""
    await environment.stop(delete=True)


def test_a_trial_of_harbors(snapfs):
    asyncio.run(harbors_trial(snapfs, sample_task(snapfs)))
    assert [name[:11] for name in snapfs.names()] == ["image-task-"]


def test_the_actions_of_mini_swe_agent(snapfs):
    settings = yaml.safe_load(example("docs/evaluations.md", "environment_class"))["environment"]
    module, _, name = settings.pop("environment_class").rpartition(".")
    settings["image"] = f"rootfs:{build_rootfs(snapfs.top / 'image', 'bash')}"
    environment = getattr(importlib.import_module(module), name)(**settings)
    done = environment.execute({"command": "pwd; echo e >&2; sleep 600 & exit 3"})
    assert done == {"output": "/tmp\ne\n", "returncode": 3, "exception_info": ""}
    assert len(environment.workspace.processes()) == 1
    late = environment.execute({"command": "sleep 600"}, timeout=0.1)
    assert late["returncode"] == -1 and "timed out" in late["exception_info"]
    with pytest.raises(Submitted) as ending:
        environment.execute({"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo patch"})
    assert ending.value.args[0]["extra"]["submission"] == "patch\n"
    environment.cleanup()
    assert snapfs.names() == []
