"""init --image: layouts and archives, their layers, and what is refused."""

import gzip
import json
import os
import random
import tarfile
import urllib.parse

import pytest

from debian_root import build_debian
from harness import manifest, write_files
from images import ARCHITECTURE, Layout, build_oci, build_rootfs
from images import digest, entry, hard_link, layer, symlink
from sandboxes import output, python

pytestmark = pytest.mark.privileges

OTHER = "s390x" if ARCHITECTURE != "s390x" else "amd64"


@pytest.fixture
def layout(snapfs):
    return Layout(snapfs.top / "image")


def unpack(snapfs, layout, *layers, name="ws"):
    """Imports layers, and gives the mount of what they have in /p."""
    layout.index(layout.image(*layers))
    snapfs("init", "--image", str(layout), "--project=/p", "--name", name)
    return snapfs.mount(name)


def listing(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*"))


def refusal(snapfs, image, *options):
    """The message and hint of an import that must fail, and leave no workspace."""
    before = snapfs.names()
    error = snapfs.error("init", "--image", str(image), *options)
    assert snapfs.names() == before
    return f"{error['message']}; {error.get('hint')}"


def test_every_form_that_umoci_and_skopeo_make_gives_what_umoci_unpacks(snapfs):
    files = {"testbed/gone/a": "a", "testbed/swap/a": "a", "testbed/cafe\u0301 \xe9": "accents"}
    build_oci(build_rootfs(snapfs.top / "rootfs", files=files), snapfs.top / "oci", ["A=1"])
    snapfs.sh(
        """umoci unpack --rootless --image oci:latest bundle
        (cd bundle/rootfs/testbed; rm -r gone swap; echo 42 > answer; ln answer twin
         ln -s answer swap; mkdir -m 750 private; seq 400000 > private/long)
        umoci repack --image oci:latest bundle
        umoci unpack --rootless --image oci:latest expected
        copy='skopeo --insecure-policy --tmpdir . copy -q'
        $copy --dest-compress-format zstd oci:oci:latest oci:zstd:latest
        $copy oci:oci:latest oci-archive:oci.tar:latest
        $copy oci:oci:latest docker-archive:docker.tar:small:1
        gzip -1k docker.tar"""
    )
    blobs = (snapfs.top / "zstd/blobs/sha256").iterdir()
    assert sum(blob.read_bytes()[:4] == b"\x28\xb5\x2f\xfd" for blob in blobs) == 2
    expected = manifest(snapfs.top / "expected/rootfs/testbed")
    forms = ["oci:oci", "oci:zstd/:latest", "oci-archive:oci.tar", "docker-archive:docker.tar"]
    for number, form in enumerate([*forms, "docker-archive:docker.tar.gz:small:1"]):
        name = f"ws{number}"
        snapfs("init", "--image", form, "--project", "/testbed", "--name", name)
        assert manifest(snapfs.mount(name)) == expected, form
        assert output(snapfs, "echo $A; cat twin", name=name) == "1\n42\n"
        assert snapfs.json("diff", "ws0", name, "--all")["changes"] == []


def test_umocis_unpadded_layers_and_whiteouts_below_a_new_symlink(snapfs):
    write_files(snapfs.top, {"rootfs/p/old/file": "old", "rootfs/p/real/file": "real"})
    build_oci(snapfs.top / "rootfs", snapfs.top / "oci")
    snapfs.sh(
        """umoci unpack --rootless --image oci:latest bundle
        rm -r bundle/rootfs/p/old; ln -s real bundle/rootfs/p/old
        umoci repack --image oci:latest bundle"""
    )
    snapfs("init", "--image", "oci:oci")
    assert snapfs.text("cat", "oci", "/p/old/file") == "real"


def test_a_layer_may_end_with_its_last_byte_and_no_sooner(snapfs, layout):
    whole = layer(entry("p/file", b"content"))
    assert (unpack(snapfs, layout, whole[:519]) / "file").read_text() == "content"
    for length in [518, 500]:
        layout.index(layout.image(whole[:length]))
        assert "is truncated" in refusal(snapfs, layout)


def test_a_repeated_whiteout_is_not_worked_through_again(snapfs, layout, long):
    """Were it, the long form would take forty billion steps."""
    count = 200_000 if long else 200
    names = b"".join(entry(f"many/{n}")[0].tobuf() for n in range(count))
    marks = entry("many/.wh..wh..opq")[0].tobuf() * count
    unpack(snapfs, layout, layer(entry("p/"), entry("many/old")), names + marks)
    snapfs("cat", "ws", f"/many/{count - 1}")
    assert "no file" in snapfs.error("cat", "ws", "/many/old")["message"]


def test_whiteouts_and_opaque_directories_act_on_lower_layers_alone(snapfs, layout):
    lower = ["p/file", "p/tree/a/b", "p/early/old", "p/late/old", "p/late/sub/old", "p/again/old"]
    upper = [
        *["p/.wh.file", "p/tree/.wh.a", "p/.wh.tree", "p/.wh.never", "p/nowhere/.wh.x"],
        *["p/early/.wh..wh..opq", "p/early/new"],
        *["p/late/sub/new", "p/late/new", "p/late/.wh..wh..opq"],
        *["p/again/new", "p/.wh.again", "p/own", "p/.wh.own"],
    ]
    top = unpack(snapfs, layout, layer(*map(entry, lower)), b"", layer(*map(entry, upper)))
    assert listing(top) == sorted(
        "early early/new late late/new late/sub late/sub/new again again/new own".split()
    )


def test_later_entries_replace_earlier_ones_and_links_stay_links(snapfs, layout):
    attributes = {"SCHILY.xattr.user.k": "v"}
    lower = layer(
        entry("./p/", mtime=1000),
        entry("./p/a", b"old", mode=0o4755, uid=7, mtime=5, pax_headers=attributes),
        hard_link("./p/b", "./p/a"),
        entry("p/directory/inner"),
        entry("p/file"),
        entry("p/real/", pax_headers=attributes),
        symlink("p/way", "/p/real"),
        entry("p/device"),
        entry("p/\udcff" + "n" * 200, b"bytes"),
    )
    upper = layer(
        hard_link("p/c", "/p/b"),
        entry("p/a", b"new"),
        entry("p/device", type=tarfile.CHRTYPE),
        hard_link("p/twin", "./p/device"),
        entry("p/real/"),
        entry("p/directory", b"now a file"),
        entry("p/file/", mode=0o700),
        entry("p/way/through", b"through"),
    )
    top = unpack(snapfs, layout, lower, upper)
    assert [(top / name).read_text() for name in "abc"] == ["new", "old", "old"]
    b, c = (top / "b").stat(), (top / "c").stat()
    assert (b.st_ino, b.st_nlink, b.st_mode, b.st_mtime) == (c.st_ino, 2, 0o104755, 5)
    assert b.st_uid == os.geteuid() and os.getxattr(top / "b", "user.k") == b"v"
    assert (top / "directory").read_text() == "now a file"
    assert (top / "file").stat().st_mode == 0o40700 and top.stat().st_mtime == 1000
    assert (top / "real/through").read_text() == "through"
    assert (top / ("\udcff" + "n" * 200)).read_text() == "bytes" and not (top / "device").exists()
    assert not (top / "twin").exists() and os.listxattr(top / "real") == []


def test_hard_links_that_aufs_made_outlive_its_own_files(snapfs, layout):
    own = [entry(".wh..wh.aufs"), entry(".wh..wh.plnk/"), entry(".wh..wh.plnk/7.9", b"linked")]
    links = [hard_link(f"p/{name}", ".wh..wh.plnk/7.9") for name in "ab"]
    top = unpack(snapfs, layout, layer(*own, *links))
    assert (top / "a").read_text() == "linked" and (top / "b").stat().st_nlink == 2
    assert snapfs.error("cat", "ws", "/.wh..wh.plnk/7.9")["code"] == "not_found"


def test_random_layers_give_what_a_model_does(snapfs, layout, long):
    for seed in range(200 if long else 12):
        chance, model, layers = random.Random(seed), {}, []
        for number in range(4):
            paths = {"/".join(chance.choices("abc", k=chance.randint(1, 3))) for _ in range(8)}
            files = [p for p in sorted(paths) if not any(o.startswith(f"{p}/") for o in paths)]
            gone = {"/".join(chance.choices("abc", k=chance.randint(1, 2))) for _ in range(2)}
            marks = [f"{os.path.dirname(p)}/.wh.{p[-1]}" for p in sorted(gone)]
            opaque = chance.choice("abcd")
            above = sorted({p[:n] for p in files for n in range(1, len(p), 2)})
            model = {
                path: content
                for path, content in model.items()
                if not any(f"{path}/".startswith(f"{top}/") for top in [*gone, *files])
                and not path.startswith(f"{opaque}/")
            }
            model |= dict.fromkeys(above) | dict.fromkeys(files, str(number))
            rest = [entry(f"p/{path}", str(number).encode()) for path in files]
            rest += [entry(f"p/{mark}") for mark in [*marks, f"{opaque}/.wh..wh..opq"]]
            chance.shuffle(rest)
            layers.append(layer(*(entry(f"p/{path}/") for path in above), *rest))
        top = unpack(snapfs, layout, *layers, name=f"ws{seed}")
        found = {p: (top / p).read_text() if (top / p).is_file() else None for p in listing(top)}
        assert found == model, seed
        snapfs("rm", "--force", f"ws{seed}")


def test_a_sparse_file_keeps_its_holes(snapfs, layout):
    snapfs.sh("mkdir p; truncate -s 100G p/f; printf x >> p/f; truncate -s 200G p/f; tar cSf l p")
    with open(unpack(snapfs, layout, (snapfs.top / "l").read_bytes()) / "f", "rb") as file:
        assert os.pread(file.fileno(), 3, (100 << 30) - 1) == b"\0x\0"
        assert file.seek(0, os.SEEK_END) == 200 << 30


def test_no_entry_reaches_outside_the_root(snapfs, layout):
    outside = snapfs.top / "outside"
    write_files(outside, {"kept": "kept"})
    before = manifest(outside)
    entries = [
        entry("/p/absolute"),
        symlink("up", "../" * 20 + str(outside)),
        symlink("across", str(outside)),
        entry("up/one", b"1"),
        entry("across/two", b"2"),
        entry("across/.wh.kept"),
        symlink("proc", str(outside)),
        symlink("etc/hosts", str(outside / "kept")),
    ]
    assert listing(unpack(snapfs, layout, layer(*entries))) == ["absolute"]
    assert snapfs.text("cat", "ws", "root:across/one") + snapfs.text("cat", "ws", "/up/two") == "12"
    assert "localhost" in snapfs.text("cat", "ws", "root:etc/hosts")
    for entries, cause in [
        ([entry("../outside/new")], "leads out of the image's root"),
        ([entry("a/../../new")], "leads out of the image's root"),
        ([hard_link("link", "../outside/kept")], "leads out of the image's root"),
        ([hard_link("link", str(outside / "kept"))], "which is not a file"),
        ([entry("d/"), hard_link("link", "d")], "which is not a file"),
        ([symlink("loop", "loop"), entry("loop/x")], "symbolic links"),
        ([entry("d/x"), entry("d/.wh...")], "cannot unpack"),
        ([entry("d/" * 3000 + "x")], "too long"),
        ([symlink(".", "/etc")], "cannot unpack"),
    ]:
        assert cause in refusal(snapfs, layout.index(layout.image(layer(*entries)))), entries
    assert manifest(outside) == before


@pytest.mark.parametrize("part", ["manifest", "config", "layer"])
def test_a_blob_that_is_changed_cut_or_missing_is_refused(snapfs, layout, part):
    layout.index(layout.image(layer(entry("a", b"a"))))
    path = layout.path(layout.layers[0] if part == "layer" else getattr(layout, part))
    sound = path.read_bytes()
    for content in [sound + b" ", sound[:20]]:
        path.write_bytes(content)
        assert f"does not match its digest, sha256:{path.name}" in refusal(snapfs, layout)
    path.unlink()
    assert f"has no file blobs/sha256/{path.name}" in refusal(snapfs, layout)


def docker_archive(path, *images):
    """As `docker save` wrote them before version 25. Each image is (tags, layers)."""
    members, listed, known = [], [], {}
    for number, (tags, layers) in enumerate(images):
        config = json.dumps({"rootfs": {"diff_ids": [digest(each) for each in layers]}}).encode()
        names = [f"{number}-{n}/layer.tar" for n in range(len(layers))]
        for name, content in zip(names, layers):
            first = known.setdefault(content, name)
            members.append(entry(name, content) if first == name else symlink(name, f"../{first}"))
        listed.append({"Config": f"{digest(config)[7:]}.json", "RepoTags": tags, "Layers": names})
        members.append(entry(listed[-1]["Config"], config))
    path.write_bytes(layer(*members, entry("manifest.json", json.dumps(listed).encode())))
    return f"docker-archive:{path}"


def test_a_docker_archive_of_several_images_is_chosen_from_and_verified(snapfs):
    base, path = layer(entry("base", b"shared")), snapfs.top / "my: images.tar"
    image = docker_archive(
        path,
        (["docker.io/library/one:latest"], [base, layer(entry("which", b"first"))]),
        (["two:1", "two:2"], [base, layer(entry("which", b"second"))]),
    )
    assert "several images; " in refusal(snapfs, image) and "two:2" in refusal(snapfs, image)
    assert "no image named three" in refusal(snapfs, f"{image}:three")
    for name, tag in [("first", "one"), ("second", "two:2")]:
        snapfs("init", "--image", f"{image}:{tag}", "--name", name)
        assert snapfs.text("cat", name, "/which") == name
        assert snapfs.text("cat", name, "/base") == "shared"
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"shared", b"SHARED"))
    assert "layer 1 of" in refusal(snapfs, f"{image}:one")
    assert "does not match its digest" in refusal(snapfs, f"{image}:one")
    for cut in [sound[:3000], gzip.compress(sound)[:200], b"not an archive" * 99]:
        path.write_bytes(cut)
        assert "is not a valid archive" in refusal(snapfs, image)


@pytest.mark.parametrize("form", ["docker-archive", "oci-archive"])
def test_an_archive_as_docker_25_and_containerd_save_it_is_read_either_way(snapfs, layout, form):
    def save(*names):
        listed, entries = [], []
        for name in names:
            image = layout.image(layer(entry("which", name.encode())))
            config, top = (f"blobs/{each['digest'].replace(':', '/')}"
                           for each in (layout.config, *layout.layers))
            listed.append({"Config": config, "RepoTags": [f"{name}:latest"], "Layers": [top]})
            named = {"io.containerd.image.name": f"docker.io/library/{name}:latest",
                     "org.opencontainers.image.ref.name": "latest"}
            entries.append({**image, "annotations": named, "platform": {"os": "linux"}})
        signature = {"io.containerd.manifest.subject": image["digest"]}
        layout.index(*entries, {**layout.image(), "annotations": signature})
        write_files(layout.top, {"manifest.json": json.dumps(listed)})
        snapfs.sh("tar -C image -cf saved.tar blobs index.json manifest.json oci-layout")
        return f"{form}:saved.tar"

    snapfs("init", "--image", save("only"), "--name", "only")
    assert snapfs.text("cat", "only", "/which") == "only"
    image = save("one", "two")
    assert "several images" in refusal(snapfs, image)
    assert "several images" in refusal(snapfs, f"{image}:latest")
    for name, tag in [("one", "one"), ("two", "docker.io/library/two:latest")]:
        snapfs("init", "--image", f"{image}:{tag}", "--name", name)
        assert snapfs.text("cat", name, "/which") == name


def test_the_platform_of_this_machine_is_taken_from_an_index(snapfs, layout):
    def variant(which, **platform):
        return {**layout.image(layer(entry("which", which))), "platform": platform}

    foreign = [
        variant(b"other", os="linux", architecture=OTHER),
        variant(b"windows", os="windows", architecture=ARCHITECTURE),
        variant(b"attestation", os="unknown", architecture="unknown"),
    ]
    ours = [
        variant(b"demanding", os="linux", architecture=ARCHITECTURE, variant="v9"),
        variant(b"ours", os="linux", architecture=ARCHITECTURE),
    ]
    nested = layout.blob({"manifests": foreign + ours}, "index.v1+json")
    for name, manifests in [("flat", foreign + ours), ("nested", [nested])]:
        snapfs("init", "--image", str(layout.index(*manifests)), "--name", name)
        assert snapfs.text("cat", name, "root:which") == "ours"
    assert f"only for linux/{OTHER}, windows/" in refusal(snapfs, layout.index(*foreign))
    alone = layout.index(layout.image(architecture=OTHER))
    assert f"is an image for linux/{OTHER}" in refusal(snapfs, alone)


def test_sboms_attestations_and_signatures_are_not_taken_for_images(snapfs, layout):
    def artifact(config, content, **fields):
        manifest = {
            "config": {**layout.blob({}, ""), "mediaType": f"application/vnd.{config}+json"},
            "layers": [{**layout.blob(b"{}", ""), "mediaType": f"application/{content}"}],
        }
        return layout.blob({**manifest, **fields}, "manifest.v1+json")

    def named(descriptor, name):
        return {**descriptor, "annotations": {"org.opencontainers.image.ref.name": name}}

    image, usual = layout.image(layer(entry("which", b"ours"))), "oci.image.config.v1"
    attached = artifact("oci.empty.v1", "vnd.oci.image.layer.v1.tar", subject=image)
    artifacts = [
        attached,  # by ORAS
        artifact(usual, "vnd.in-toto+json"),  # by BuildKit
        named(artifact(usual, "vnd.dev.cosign.simplesigning.v1+json"), "sha256-0.sig"),
        named(layout.blob({"manifests": [attached]}, "index.v1+json"), "sha256-0"),
        {"digest": f"sha256:{'0' * 64}", "artifactType": "application/spdx+json"},  # not copied
    ]
    nested = layout.blob({"manifests": [*artifacts, image]}, "index.v1+json")
    for n, images in enumerate([[image], [named(image, "v1")], [image, named(nested, "v1")]]):
        snapfs("init", "--image", str(layout.index(*artifacts, *images)), "--name", f"ws{n}")
        assert snapfs.text("cat", f"ws{n}", "root:which") == "ours"
    assert "holds no image" in refusal(snapfs, layout.index(*artifacts))
    two = layout.index(*artifacts, named(image, "v1"), named(layout.image(), "v2"))
    assert "one of: v1, v2" in refusal(snapfs, two)


def test_a_layout_is_found_as_people_name_it_and_save_it(snapfs):
    layout = Layout(snapfs.home / "my image")
    tagged = [
        {
            **layout.image(layer(entry("which", tag.encode()))),
            "annotations": {"org.opencontainers.image.ref.name": tag},
        }
        for tag in ["1", "app:1"]
    ]
    text = json.dumps({"manifests": tagged}, indent=1).replace("\n", "\r\n")
    write_files(layout.top, {"index.json": "\ufeff" + text})
    assert "one of: 1, app:1" in refusal(snapfs, layout)
    assert snapfs.text("init", "--image", "oci:~/my image/:1") == "my-image\n"
    snapfs("init", "--image", "oci:.:app:1", "--name", "ws", cwd=layout.top)
    assert [snapfs.text("cat", name, "/which") for name in ["my-image", "ws"]] == ["1", "app:1"]


def test_an_archive_that_expands_without_bound_is_refused(snapfs, layout):
    huge = entry("huge", size=1 << 40)[0].tobuf()
    assert "more than 4096 MiB; if it is meant to, raise --max-size" in refusal(
        snapfs, layout.index(layout.image(huge))
    )
    padding = bytes(4 << 20)
    for content in [
        layer(entry("zeroes", padding)),
        layer(entry(".wh.x", padding)),
        layer() + padding,
        layer(*(entry(f"{n}") for n in range(600))),
        layer(entry("d/"), symlink("far", "d/../" * 800), entry("far/one"), entry("far/two")),
        layer(entry("d/" * 600)),
    ]:
        layout.index(layout.image(content))
        assert "expands to more than 2 MiB" in refusal(snapfs, layout, "--max-size", "2M")
    snapfs("init", "--image", str(layout), "--max-size", "3M")
    (snapfs.top / "outer.gz").write_bytes(gzip.compress(padding))
    assert "expands" in refusal(snapfs, "docker-archive:outer.gz", "--max-size", "2M")


def test_images_share_equal_files_in_the_store(snapfs, layout):
    def stored():
        snapfs("daemon", "stop")
        return sum(path.stat().st_size for path in (snapfs.store / "packs").iterdir())

    data = random.Random(1).randbytes(3_000_001)
    write_files(snapfs.top, {"rootfs/opt/third": data})
    unpack(snapfs, layout, layer(entry("p/"), entry("first", data)), name="one")
    first = stored()
    unpack(snapfs, layout, layer(entry("shift", b"x" * 777), entry("p/second", data)), name="two")
    snapfs("init", "--image", "rootfs:rootfs")
    assert first > len(data) and stored() - first < 50_000


def test_the_project_is_in_the_workdir_unless_that_is_the_systems(snapfs, layout):
    content = layer(entry("app/a"), entry("root/b"), entry("usr/c"), symlink("link", "app"))
    cases = [("/app", "app/a"), ("link/", "app/a"), ("", None), ("/usr", None), ("/root", None)]
    for number, (workdir, file) in enumerate(cases):
        layout.index(layout.image(content, config={"WorkingDir": workdir, "Env": None}))
        snapfs("init", "--image", str(layout), "--name", f"ws{number}")
        assert listing(snapfs.mount(f"ws{number}")) == (["a"] if file else [])
    snapfs("put", "ws2", "root:workspace/new", input="new")
    assert snapfs.text("cat", "ws2", "new") == "new"


def test_what_cannot_be_imported_is_named(snapfs, layout):
    layout.index(layout.image(layer(entry("file"))))
    os.mkfifo(snapfs.top / "pipe")
    for arguments, cause in [
        (["debian:12"], "write docker://NAME, oci:DIR"),
        (["oci:"], "names no image"),
        (["docker://"], "names no image"),
        (["oci:missing:tag"], "cannot read the image missing: No such file"),
        (["oci:home"], "is not an OCI layout"),
        (["docker-archive:image"], "looks like one for oci"),
        (["docker-archive:pipe"], "save the image to a file first"),
        (["rootfs:/"], "cannot be the root of an image"),
        (["rootfs:store"], "is in the store"),
        ([layout, "--project", "testbed"], "not an absolute path"),
        ([layout, "--project", "/testbed"], "has no directory /testbed"),
        ([layout, "--project", "/file"], "cannot be at /file"),
        ([layout, "--project", "/"], "cannot be at /"),
        ([layout, "--project", "/proc/1"], "cannot be at /proc/1"),
        ([layout, "--max-size", "big"], "not a usable size"),
        (["rootfs:home", "--max-size", "1G"], "a rootfs: image has none"),
        ([layout, "--exclude", "x"], "cannot leave files out"),
    ]:
        assert cause in refusal(snapfs, *arguments)
    for image, cause in [
        (layout.image(config={"User": "ghost"}), 'no user "ghost"'),
        (layout.image(config={"Env": ["A=" + "a" * 70_000]}), "more than 64 KiB"),
        (layout.image(layer(entry("f")), config={"WorkingDir": "/f"}), "WORKDIR, /f, cannot"),
        (layout.image(layer(), rootfs={}), "lists 1 layers, and its configuration 0"),
        (layout.image(b"text" * 200), "is not a valid archive"),
        ({"digest": "sha256:../../index.json"}, "where a sha256 or sha512 digest belongs"),
        (layout.blob(b"{", "manifest.v1+json"), "is not JSON"),
    ]:
        assert cause in refusal(snapfs, layout.index(image))
    assert "needs --image" in snapfs.error("init", "home", "--project", "/p")["message"]
    assert "needs DIR" in snapfs.error("init")["message"]


def test_a_debootstrap_image_installs_packages(snapfs, long):
    mirror = build_debian(snapfs.top / "debian", long)
    build_oci(snapfs.top / "debian", snapfs.top / "oci")
    snapfs("init", "--image", "oci:oci", "--name", "ws")
    snapfs("init", "--image", "rootfs:debian")
    assert snapfs.json("diff", "ws", "debian", "--all")["changes"] == []
    host = urllib.parse.urlsplit(mirror).netloc
    install = "apt-get update; apt-get install -y --no-install-recommends cron python3-minimal"
    snapfs.run("ws", install, "--allow", host, "--env", "DEBIAN_FRONTEND=noninteractive")
    program = """import random, socket, time
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind("/run/socket"), server.listen(), client.connect("/run/socket")
        print(random.random(), time.time())"""
    run = python(snapfs, f"        {program}", "--record")["run"]
    assert snapfs.json("replay", run)["identical"]
    snapfs("restore", "ws", "ws@base")
    snapfs("run", "ws", "--", "python3", status=127)
