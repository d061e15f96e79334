"""Stand-ins for what version managers and package managers install."""

from harness import write_files


def install(top, programs, files=(), links=None):
    write_files(top, {name: f"#!/bin/sh\n{script}\n" for name, script in programs.items()})
    write_files(top, {name: f"{name}\n" for name in files})
    for name in programs:
        (top / name).chmod(0o755)
    for name, target in (links or {}).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).symlink_to(target)


def put_on_path(snapfs, *directories):
    added = [str(snapfs.home / directory) for directory in directories]
    snapfs.env["PATH"] = ":".join([*added, snapfs.env["PATH"]])


def as_on_host(snapfs, script, name="ws"):
    """Gives a script's output, which must be the same in the origin and in a run."""
    on_host = snapfs.sh(script, snapfs.top / name)
    assert snapfs.run(name, script)["stdout"] == on_host
    return on_host
