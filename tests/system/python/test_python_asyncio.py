"""What only the asyncio interface does. The rest is the same code as the blocking one."""

import asyncio
import inspect
import io
import random

import pytest
from pythons import api, store_of, workspace_of
from snapfs import rl


def play(snapfs, scene):
    async def main():
        return await scene(await store_of(snapfs, api.AsyncStore).workspace("ws"))

    snapfs.init()
    return asyncio.run(main())


@pytest.mark.parametrize("name", ["Store", "Workspace", "Files", "Process", "Environment"])
def test_each_class_has_the_same_methods_as_its_twin(name):
    def methods(kind):
        public = {key: value for key, value in vars(kind).items() if not key.startswith("_")}
        return {
            key: list(inspect.signature(value).parameters)
            for key, value in public.items()
            if callable(value)
        }

    module = rl if name == "Environment" else api
    assert methods(getattr(module, name)) == methods(getattr(module, f"Async{name}")) != {}


def test_calls_wait_side_by_side_and_listeners_are_awaited(snapfs):
    async def scene(ws):
        async def answer(text):
            await ws.files.write("answer", text)

        waiter = ws.run("until [ -s answer ]; do sleep 0.01; done; cat answer")
        return await asyncio.gather(waiter, ws.run("echo hello", on_stdout=answer))

    assert [run.stdout for run in play(snapfs, scene)] == ["hello\n"] * 2


def test_many_tasks_start_the_daemon_and_move_large_data(snapfs):
    data = random.Random(2).randbytes(1_000_000)

    async def echo(store):
        output = io.BytesIO()
        async with await store.fork("ws") as fork:
            await fork.run("cat", stdin=data, output=output)
        return output.getvalue() == data

    async def main():
        return await asyncio.gather(*(echo(store_of(snapfs, api.AsyncStore)) for _ in range(6)))

    snapfs.init()
    snapfs("daemon", "stop")
    assert asyncio.run(main()) == [True] * 6
    assert snapfs.names() == ["ws"]


@pytest.mark.parametrize("method, options", [("run", {}), ("explore", {"test": "true"})])
def test_cancelling_ends_the_work_and_leaves_no_fork(snapfs, method, options):
    store = store_of(snapfs, api.AsyncStore)

    async def until_runs_number(count):
        async with asyncio.timeout(60):
            while len((await store.request("ps"))["runs"]) != count:
                await asyncio.sleep(0.01)

    async def scene(ws):
        task = asyncio.create_task(getattr(ws, method)("sleep 600", **options))
        await until_runs_number(1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await until_runs_number(0)

    play(snapfs, scene)
    assert snapfs.names() == ["ws"]


def test_a_cancelled_fork_is_not_left_behind(snapfs):
    async def scene(ws):
        task = asyncio.create_task(ws.fork())
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    play(snapfs, scene)
    assert snapfs.names() == ["ws"]
    assert snapfs.json("stats")["requests"]["fork"]["count"] == 1


def test_a_cancelled_start_leaves_nothing_running(snapfs):
    async def scene(ws):
        task = asyncio.create_task(ws.start("sleep 600"))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    play(snapfs, scene)
    assert snapfs.json("show", "r1")["reason"] == "killed"


def test_blocking_calls_work_under_a_running_loop_but_await_nothing(snapfs):
    ws = workspace_of(snapfs)

    async def main():
        with pytest.raises(TypeError, match="AsyncStore"):
            ws.run("echo x", on_stdout=lambda text: asyncio.sleep(0))
        return ws.run("echo x").stdout

    assert asyncio.run(main()) == "x\n"


def test_branches_of_an_episode_step_at_once(snapfs):
    async def scene(ws):
        async with rl.AsyncEnvironment(ws, rl.Task(test="grep 2 n")) as env:
            await env.reset()

            async def branch(number):
                async with await env.fork() as child:
                    return (await child.step(f"echo {number} > n")).reward

            return await asyncio.gather(*map(branch, range(3)))

    assert play(snapfs, scene) == [0, 0, 1]
    assert snapfs.names() == ["ws"]
