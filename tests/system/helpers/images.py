"""Small container images, made of this machine's own programs."""

import gzip
import hashlib
import io
import json
import os
import platform
import pwd
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness import sh, write_files

PROGRAMS = "sh cat chmod chown date env id ln ls mkdir mv od rm sleep stat"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
PASSWD = "root:x:0:0::/root:/bin/sh\napp:x:1234:2345::/home/app:/bin/sh\n"


def has_range():
    """Whether images have several users for this account."""
    name = pwd.getpwuid(os.geteuid()).pw_name
    asked = subprocess.run(["sh", "-c", f"getsubids {name}"], capture_output=True)
    return os.geteuid() == 0 or asked.returncode == 0


def build_rootfs(top, programs="", files=None):
    """A root directory with a shell, a few tools, two users, and a project in /testbed."""
    top = Path(top)
    for name in ["bin", "sbin", "lib", "lib64"]:
        (top / "usr" / name).mkdir(parents=True)
        (top / name).symlink_to(f"usr/{name}")
    found = {name: shutil.which(name) for name in f"{PROGRAMS} {programs}".split()}
    for name, path in found.items():
        shutil.copy(path, top / "usr/bin" / name)
    needed = subprocess.run(["ldd", *found.values()], capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needed)):
        (top / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, top / library[1:])
    usual = {
        "etc/passwd": PASSWD,
        "etc/group": "root:x:0:\napp:x:2345:\nstaff:x:50:\n",
        "etc/release": "small\n",
        "root/.profile": "greeting=hello\n",
        "home/app/.profile": "greeting=app\n",
        "testbed/answer": "41\n",
    }
    write_files(top, {**usual, **(files or {})})
    return top


def build_oci(rootfs, layout, env=(), workdir="", user="", tag="latest"):
    """Has umoci make a layout of one layer."""
    image = shlex.quote(f"{layout}:{tag}")
    settings = [f"--config.env={variable}" for variable in env]
    settings += [f"--config.workingdir={workdir}", f"--config.user={user}"]
    sh(
        f"""test -d {shlex.quote(str(layout))} || umoci init --layout {shlex.quote(str(layout))}
        umoci new --image {image}
        umoci insert --rootless --image {image} {shlex.quote(str(rootfs))} /
        umoci config --image {image} {shlex.join(settings)}"""
    )
    return layout


def path_with_only_snapfs(snapfs):
    """Variables for a user who has no other program."""
    (snapfs.top / "bin").mkdir(exist_ok=True)
    (snapfs.top / "bin/snapfs").symlink_to(shutil.which("snapfs"))
    return {"PATH": str(snapfs.top / "bin")}


def entry(name, content=b"", **fields):
    """A member of a layer: a directory if its name ends with a slash, unless `type` says more."""
    info = tarfile.TarInfo(name)
    info.type, info.mode = (tarfile.DIRTYPE, 0o755) if name.endswith("/") else (info.type, 0o644)
    info.size = len(content)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, content


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=target)


def layer(*entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Layout:
    """An OCI layout that is written by hand, for what no builder would make."""

    def __init__(self, top):
        self.top = Path(top)
        write_files(top, {"oci-layout": '{"imageLayoutVersion": "1.0.0"}'})

    def __str__(self):
        return f"oci:{self.top}"

    def path(self, descriptor):
        return self.top / "blobs" / descriptor["digest"].replace(":", "/")

    def blob(self, content, kind, **fields):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        kind = f"application/vnd.oci.image.{kind}"
        descriptor = {"mediaType": kind, "digest": digest(content), "size": len(content), **fields}
        write_files(self.top, {self.path(descriptor): content})
        return descriptor

    def image(self, *layers, compress=gzip.compress, **fields):
        """Gives the manifest's descriptor. `fields` are those of the configuration."""
        rootfs = {"type": "layers", "diff_ids": [digest(each) for each in layers]}
        config = {"os": "linux", "architecture": ARCHITECTURE, "rootfs": rootfs, **fields}
        self.config = self.blob(config, "config.v1+json")
        self.layers = [self.blob(compress(each), "layer.v1.tar+gzip") for each in layers]
        manifest = {"schemaVersion": 2, "config": self.config, "layers": self.layers}
        self.manifest = self.blob(manifest, "manifest.v1+json")
        return self.manifest

    def index(self, *manifests):
        write_files(self.top, {"index.json": json.dumps({"manifests": manifests})})
        return self
