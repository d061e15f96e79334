"""Runs inside an image, and the root area through the verbs."""

import os
import shutil
from pathlib import Path

import pytest

from examples import adapted, example
from harness import write_files
from images import build_oci, build_rootfs, has_range
from sandboxes import detach, live_runs, output, web_server

pytestmark = pytest.mark.privileges

DOCKERS_CAPABILITIES = 0xA80425FB
DPKG = "dpkg dpkg-deb dpkg-split dpkg-query tar diff ldconfig start-stop-daemon"


@pytest.fixture(scope="module")
def rootfs(tmp_path_factory):
    files = {"var/lib/dpkg/status": "", "var/lib/dpkg/info/format": "1\n", "tmp/seed": "seed\n"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        top = build_rootfs(tmp_path_factory.mktemp("rootfs"), f"{DPKG} bash git getent", files)
    (top / "var/lib/dpkg/updates").mkdir()
    (top / "etc/current").symlink_to("/etc/release")
    os.link(top / "testbed/answer", top / "testbed/twin")
    yield top
    shutil.rmtree(top)


@pytest.fixture
def image(snapfs, rootfs):
    """A workspace called ws, whose project is the image's /testbed."""
    snapfs("init", "--image", f"rootfs:{rootfs}", "--project", "/testbed", "--name", "ws")
    return snapfs


def changes(snapfs, *arguments):
    return {row["path"]: row["kind"] for row in snapfs.json("diff", *arguments)["changes"]}


def test_a_run_sees_the_image_alone_as_its_root_user(image):
    script = 'echo $(id -u):$(id -g) $USER $HOME $PWD; cat /etc/release answer ~/.profile /tmp/seed'
    assert output(image, script) == "0:0 root /root /testbed\nsmall\n41\ngreeting=hello\nseed\n"
    assert output(image, "ls /").split() == sorted(
        "bin dev etc home lib lib64 proc root sbin sys testbed tmp usr var".split()
    )
    assert output(image, "getent hosts localhost").split()[-1] == "localhost"
    names = {line.split("=")[0] for line in output(image, "env", env={"TZ": "UTC"}).splitlines()}
    assert {name for name in names if "GIT_" not in name} == {"HOME", "PATH", "PWD", "USER"}
    assert image.json("ls")["workspaces"][0]["origin"] is None
    shown = {row["path"] for row in image.json("doctor", "--sandbox", "ws")["sandbox"]["paths"]}
    assert shown == {"/", "/dev", "/proc", "/root", "/sys", "/testbed", "/tmp"}


def test_env_workdir_and_user_apply_and_options_override_them(snapfs):
    rootfs = build_rootfs(snapfs.top / "rootfs")
    build_oci(rootfs, snapfs.top / "app", ["PATH=/bin", "MODE=a b=c"], "/testbed", "app")
    assert snapfs.text("init", "--image", "oci:app") == "app\n"
    script = 'echo $(id -u):$(id -g) $HOME $PWD $PATH "$MODE"'
    assert output(snapfs, script, name="app") == "1234:2345 /home/app /testbed /bin a b=c\n"
    options = ["--user", "root:staff", "--cwd", "root:etc", "--env", "MODE=mine"]
    assert output(snapfs, script, *options, name="app") == "0:50 /root /etc /bin mine\n"
    assert output(snapfs, script, "--user", "77", name="app").startswith("77:0 / ")
    assert output(snapfs, "pwd", "--user", "root", "--cwd", "home:", name="app") == "/home/app\n"
    assert snapfs.text("cat", "app", "answer") == "41\n"
    assert snapfs.text("cat", "app", "home:.profile") == "greeting=app\n"
    error = snapfs.error("run", "app", "--user", "ghost", "--", "id", status=125)
    assert 'no user "ghost"' in error["message"]
    assert snapfs.run("app", "chmod 444 answer; echo > answer", status=None)["exit"] != 0


def build_package(snapfs):
    control = "Package: hi\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
    write_files(
        snapfs.top / "hi",
        {
            "DEBIAN/control": control,
            "DEBIAN/postinst": "#!/bin/sh -e\nchown app:staff /usr/bin/hi\necho set > /etc/hi\n",
            "usr/bin/hi": "#!/bin/sh\necho hi\n",
        },
    )
    snapfs.sh("chmod -R 755 hi; dpkg-deb -Zgzip -b hi hi.deb")


def test_the_examples_of_the_manual(snapfs, rootfs):
    """A local layout stands in for the registry."""
    build_oci(rootfs, snapfs.top / "registry")
    local = {"docker://REGISTRY/IMAGE:TAG": "oci:registry"}
    shown = snapfs.sh(adapted(example("docs/images.md", "snapfs fork task"), local))
    assert "-41\n+42\n" in shown and "A\troot:etc/feature\n" in shown
    assert changes(snapfs, "try-1", "--all") == {}
    write_files(snapfs.top, {"app/answer": "broken\n"})
    snapfs.sh(adapted(example("docs/images.md", "snapfs apply app"), local))
    assert (snapfs.top / "app/answer").read_text() == "fixed\n"
    build_package(snapfs)
    snapfs.sh(example("docs/images.md", "dpkg -i"))
    assert snapfs.text("cat", "task@installed", "root:etc/hi") == "set\n"


def test_root_in_an_image_can_nest_and_sees_sys(image):
    inner = shutil.which("unshare")
    script = f"cat /sys/devices/system/cpu/online; {inner} --map-root-user --mount id -u"
    seen = output(image, script, "--nested", "--ro", inner)
    assert seen == Path("/sys/devices/system/cpu/online").read_text() + "0\n"


def test_dpkg_installs_a_package_and_fork_diff_and_restore_cover_it(image):
    build_package(image)
    image.sh("snapfs put ws tmp:hi.deb < hi.deb")
    image("fork", "ws", "before")
    image.run("ws", "dpkg -i /tmp/hi.deb")
    image("fork", "ws", "after")
    assert output(image, "hi; dpkg-query -W hi", name="after") == "hi\nhi\t1\n"
    image("run", "before", "--", "hi", status=127)

    assert changes(image, "ws") == {}
    found = changes(image, "ws", "--", "root:")
    assert found == changes(image, "ws", "--all") == changes(image, "before", "after", "--all")
    assert found["root:usr/bin/hi"] == "added" and found["root:var/lib/dpkg/status"] == "modified"
    assert "+++ b/root:etc/hi\n@@ -0,0 +1 @@\n+set\n" in image.text("diff", "ws", "--", "/etc")

    image("restore", "ws", "ws@base", "--", "root:bin/hi")
    assert output(image, "cat /etc/hi; ! hi") == "set\n"
    image("restore", "ws", "ws@base")
    assert output(image, "test ! -e /etc/hi; cat /var/lib/dpkg/status") == ""
    image("undo", "ws")
    assert image.text("cat", "ws", "root:etc/hi") == "set\n"
    image("fsck")


def test_root_paths_mean_what_they_mean_in_a_run(image):
    assert image.text("cat", "ws", "root:etc/current") == "small\n"
    for path in ["root:testbed/answer", "/testbed/answer", "root:/../../testbed/twin"]:
        assert image.text("cat", "ws", path) == "41\n"
    image("put", "ws", "root:etc/current", input="new\n")
    image("put", "ws", "root:/root/note", input="home\n")
    image("put", "ws", "root:sbin/deep/file", input="deep\n")
    assert output(image, "cat /etc/release ~/note /usr/sbin/deep/file") == "new\nhome\ndeep\n"
    assert changes(image, "ws", "--", "home:", "/etc") == {
        "home:note": "added",
        "root:etc/release": "modified",
    }
    image.run("ws", "echo 42 > answer; echo > /etc/mark")
    assert image.text("cat", "ws", "twin") == "42\n"
    kinds = [row["kind"] for row in image.json("log", "ws", "--", "root:etc/mark")["entries"]]
    assert kinds == ["run"]
    image("restore", "ws", "ws@base", "--", "root:")
    assert output(image, "cat /etc/release answer") == "small\n42\n"
    assert "neither side" in image.error("diff", "ws", "--", "root:nothing")["message"]
    assert "no origin" in image.error("apply", "ws")["message"]


def test_the_images_settings_are_no_attribute_that_a_run_can_list(snapfs):
    program = '#include <sys/xattr.h>\nint main(void) { return listxattr("/", 0, 0) != 0; }\n'
    write_files(snapfs.top, {"list.c": program})
    snapfs.sh("mkdir scratch; cc -static -o scratch/list list.c")
    snapfs("init", "--image", "rootfs:scratch")
    assert snapfs.json("run", "scratch", "--", "/list")["exit"] == 0


def test_a_workspace_without_an_image_says_so(image):
    image.init("plain", {"a": "a"})
    for command in [("cat", "plain", "root:etc/passwd"), ("put", "plain", "root:x")]:
        assert "no image" in image.error(*command)["message"]
    assert "no image" in image.error("run", "plain", "--user=0", "--", "id", status=125)["message"]
    for pair in [("plain", "ws"), ("ws", "plain")]:
        assert image.error("restore", *pair)["message"] == "ws has an image, and plain has none"
    image("restore", "plain", "plain@base", "--", "root:")
    image("restore", "ws", "plain", "--", ".")
    assert output(image, "ls") == "a\n"


def test_a_directory_is_the_project_in_an_image_and_changes_go_back_to_it(snapfs, rootfs):
    origin = snapfs.top / "mine"
    write_files(origin, {"a": "1\n"})
    snapfs("init", "mine", "--image", f"rootfs:{rootfs}")
    snapfs("init", "mine", "--image", f"rootfs:{rootfs}/", "--project=/testbed/", "--name=ws")
    assert output(snapfs, "pwd; ls /testbed", name="mine") == f"{origin}\nanswer\ntwin\n"
    assert output(snapfs, "pwd; ls; echo 2 > a; echo > /etc/junk") == "/testbed\na\n"
    snapfs("apply", "ws")
    assert os.listdir(origin) == ["a"] and (origin / "a").read_text() == "2\n"
    snapfs("update", "mine")
    assert output(snapfs, "cat a /etc/release", name="mine") == "2\nsmall\n"


def test_runs_start_in_the_directory_that_init_was_given_whatever_the_workdir(snapfs):
    build_oci(build_rootfs(snapfs.top / "rootfs"), snapfs.top / "oci", workdir="/testbed")
    write_files(snapfs.top, {"ws/mine": ""})
    snapfs("init", "ws", "--image", "oci:oci")
    assert output(snapfs, "pwd; ls") == f"{snapfs.top}/ws\nmine\n"


def test_explore_merges_the_project_of_the_winner(image):
    tries = ["--try", "echo 40 > answer", "--try", "echo 42 > answer; echo > /etc/junk"]
    image("explore", "ws", "--test", "test $(cat answer) = 42", *tries, "--merge")
    assert output(image, "cat answer; test ! -e /etc/junk") == "42\n"


def test_git_commits_with_the_callers_name(image):
    write_files(image.home, {".gitconfig": '[user]\nname = "A \\"B\\" C"\nemail = a@localhost\n'})
    image.env = {name: value for name, value in image.env.items() if "GIT_" not in name}
    script = "git init -q; git add .; git commit -qm first; git log --format='%an %ce'"
    assert output(image, script) == 'A "B" C a@localhost\n'
    named = output(image, "git var GIT_AUTHOR_IDENT", env={"GIT_AUTHOR_NAME": "set"})
    assert named.startswith("set <a@localhost>")


def test_the_shell_is_the_images_own(image):
    def shell():
        return image.text("shell", "ws", input="echo $0\n", env={"SHELL": "/usr/bin/dash"})

    assert shell() == "/bin/bash\n"
    image.run("ws", "rm /bin/bash")
    assert shell() == "/bin/sh\n"


def test_the_sandbox_starts_without_the_images_loader_or_libraries(snapfs):
    write_files(snapfs.top, {"bare.c": '#include <stdio.h>\nint main(void) { puts("bare"); }\n'})
    snapfs.sh("mkdir scratch; cc -static -o scratch/bare bare.c")
    snapfs("init", "--image", "rootfs:scratch")
    assert snapfs.text("run", "scratch", "--", "/bare") == "bare\n"


def test_a_service_outlives_a_live_restore_and_is_started_again(image):
    image.snapshot("ws", "good")
    loop = "echo up; while ! test -e /etc/stop; do sleep 0.01; done; cat /etc/release answer"
    first = detach(image, loop, until="up")
    image.run("ws", "echo broken > /etc/release")
    image("restore", "ws", "ws@good", "--restart")
    (second,) = live_runs(image)
    third = image.json("restart", second)["run"]
    assert len({first, second, third}) == 3
    image.run("ws", "echo broken > /etc/release")
    image("restore", "ws", "ws@good", "--live")
    image.run("ws", "echo > /etc/stop")
    assert image.json("wait", third)["stdout"] == "up\nsmall\n41\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="recording needs x86-64")
def test_a_recorded_failure_replays_for_a_caller_with_another_home_and_path(image):
    script = "date +%N; od -An -N8 -tx1 /dev/urandom; env; date +%N > /etc/stamp; exit 3"
    run = image.run("ws", script, "--record", status=3)["run"]
    other = {"HOME": "/nonexistent", "USER": "other", "PATH": image.env["PATH"] + ":/opt"}
    verdict = image.json("replay", run, env=other)
    assert verdict["identical"] and verdict["exit"] == 3 and not verdict["toolchain_changed"]
    assert image.text("replay", run, "--shell", input="cat /etc/release\n") == "small\n"


def test_root_in_an_image_is_contained(image):
    secret = image.home / "secret"
    write_files(image.top, {secret: "s", "shown/file": "shown\n"})
    status = dict(line.split(":\t") for line in output(image, "cat /proc/self/status").split("\n")
                  if line.startswith(("Cap", "NoNewPrivs", "Seccomp:")))
    held, sealed = (DOCKERS_CAPABILITIES, "0") if has_range() else (2, "1")
    assert {int(status[name], 16) for name in ["CapEff", "CapPrm", "CapBnd"]} == {held}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (sealed, "2")
    shown = image.top / "shown"
    script = f"""cat {shown}/file
        for command in 'echo > {shown}/file' 'chmod 777 {shown}/file' 'cat {secret}' \
            'ls {image.store}/*' 'ls /proc/1/root/' 'cat /proc/1/environ'; do
            if sh -c "$command" >/dev/null 2>&1; then echo "$command"; fi
        done"""
    assert output(image, script, "--ro", shown) == "shown\n"
    assert output(image, f"ls {image.store}", "--ro", image.top) == ""
    assert output(image, "chmod 444 /etc/release; echo big > /etc/release; cat /etc/release") == (
        "big\n"
    )


def test_the_network_is_closed_until_a_host_is_allowed(image):
    write_files(image.top, {"site/page": "served\n"})
    with web_server(image.top / "site") as (port, requests):

        def get(where, target, *options):
            script = f"exec 3<>/dev/tcp/{where}; printf 'GET {target} HTTP/1.0\\r\\n\\r\\n' >&3"
            command = ["bash", "-ec", f"{script}; cat <&3"]
            return image.json("run", "ws", *options, "--", *command, status=None)["stdout"]

        assert get(f"127.0.0.1/{port}", "/page") == "" and not requests
        proxy = "127.0.0.1/${http_proxy##*:}"
        assert "served" in get(proxy, f"http://127.0.0.1:{port}/page", "--allow", "127.0.0.1")
        assert "served" in get(f"127.0.0.1/{port}", "/page", "--net", "host")


def test_a_mount_point_that_a_run_turned_into_a_symlink_is_refused(snapfs, rootfs):
    snapfs("init", "--image", f"rootfs:{rootfs}", "--project", "/var/lib/dpkg", "--name", "ws")
    snapfs.run("ws", "mv /var /old; ln -s /old /var")
    error = snapfs.error("run", "ws", "--", "id", status=125)
    assert "mount point root:var/lib/dpkg" in error["message"]
    snapfs("undo", "ws")
    snapfs.run("ws", "test -f status")
