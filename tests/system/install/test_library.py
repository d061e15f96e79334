"""libsnapfs as it is installed, used from programs that are built with pkg-config."""

import json
import re

import pytest

from examples import SOURCE, adapted, example
from harness import write_files
from installation import prefix, sample_app


@pytest.fixture
def library(snapfs):
    [found] = prefix().glob("lib*/**/libsnapfs.so")
    snapfs.env["PKG_CONFIG_PATH"] = str(found.parent / "pkgconfig")
    snapfs.env["LD_LIBRARY_PATH"] = str(found.parent)
    return found


def build(snapfs, source, compiler="cc -std=c99"):
    write_files(snapfs.top, {"program.c": source})
    snapfs.sh(
        f"{compiler} -Wall -Wextra -pedantic -Werror program.c -o program"
        " $(pkg-config --cflags --libs snapfs)"
    )


def test_the_library_has_a_soname_and_exports_its_header_and_nothing_else(snapfs, library):
    header = (prefix() / "include/snapfs.h").read_text()
    declared = re.findall(r"^SNAPFS_API [^(]*?(\w+)\(", header, re.MULTILINE)
    exported = snapfs.sh(f"nm --dynamic --defined-only --format=just-symbols {library}").split()
    assert sorted(exported) == sorted(declared) == [
        "snapfs_close", "snapfs_connect", "snapfs_request", "snapfs_version",
    ]
    assert "soname: [libsnapfs.so.0]" in snapfs.sh(f"readelf --dynamic {library}")
    assert f"snapfs {snapfs.sh('pkg-config --modversion snapfs')}" == snapfs.text("--version")


# What programs that are already built have compiled in. Add to it, and change nothing.
RELEASED = r"""
#include <snapfs.h>

struct first_streams {
    size_t size;
    int input, output, errors, signals, cancel;
    void (*event)(void *, const char *);
    int (*take)(void *, int, const char *, size_t);
    void *context;
} first;
struct snapfs_streams now = SNAPFS_STREAMS_INIT;

#define SAME(field)                                                                          \
    _Static_assert(offsetof(struct first_streams, field) ==                                  \
                           offsetof(struct snapfs_streams, field) &&                         \
                       _Generic(now.field, __typeof__(first.field): 1), #field)
SAME(size); SAME(input); SAME(output); SAME(errors); SAME(signals); SAME(cancel);
SAME(event); SAME(take); SAME(context);
_Static_assert(SNAPFS_NO_START == 1 && SNAPFS_SEND_CONTEXT == 2, "flags");

const char *(*version)(void) = snapfs_version;
int (*connect_to)(const char *, unsigned, snapfs **, char **) = snapfs_connect;
int (*request)(snapfs *, const char *, const struct snapfs_streams *, char **) = snapfs_request;
void (*close_it)(snapfs *) = snapfs_close;
snapfs_taker *taker;

int main(void)
{
    snapfs *client;
    first = (struct first_streams){sizeof(first), -1, 1, -1, -1, -1, NULL, taker, NULL};
    const char *cat = "{\"verb\": \"cat\", \"ref\": \"ws\", \"path\": \"file\"}";
    int failed = connect_to(NULL, 0, &client, NULL) || request(client, cat, (void *)&first, NULL);
    close_it(client);
    return failed;
}
"""


def test_a_program_built_for_the_first_release_keeps_working(snapfs, library):
    snapfs.init(files={"file": "content"})
    build(snapfs, RELEASED, "cc -std=c11")
    assert snapfs.sh("./program") == "content"


def test_the_command_line_loads_no_library_but_jansson_and_libc(snapfs):
    needed = re.findall(r"NEEDED.*\[(lib\w+)", snapfs.sh(f"readelf -d {prefix()}/bin/snapfs"))
    assert sorted(needed) == ["libc", "libjansson"]


def test_the_manuals_program_runs_a_command(snapfs, library):
    snapfs.init("app", {"file": ""})
    write_files(snapfs.top, {"hello.c": example("docs/library.md", "int main")})
    said = snapfs.sh(example("docs/library.md", "cc hello.c")).splitlines()
    assert said[0] == "file" and json.loads(said[1])["exit"] == 0


def test_dot_is_found_from_a_directory_that_was_removed(snapfs, library):
    origin = snapfs.init("app", {"sub/file": ""})
    changes = {'"run': '"snapshot', '"app\\", \\"command\\": [\\"ls\\"]': '".\\"'}
    build(snapfs, adapted(example("docs/library.md", "int main"), changes))
    said = snapfs.sh(f"rm -r {origin}/sub; {snapfs.top}/program", origin / "sub")
    assert json.loads(said)["workspace"] == "app"


def test_the_example_applies_what_passes_and_drops_what_fails(snapfs, library):
    origin = sample_app(snapfs)
    script = example("docs/library.md", "./attempt")
    said = snapfs.sh(adapted(script, {"cc examples": f"cc {SOURCE}/examples"}))
    assert said.endswith("files changed: 1\n") and (origin / "src/answer").read_text() == "42\n"
    said = snapfs.sh(f"./attempt {origin} 'rm -r src; make test' || echo $?")
    assert said.endswith("as it was\n1\n") and (origin / "src/answer").exists()
    assert "missing" in snapfs.sh("! ./attempt missing true 2>&1") and snapfs.names() == []


MISUSE = r"""
#include <errno.h>
#include <snapfs.h>
#include <unistd.h>
#define CHECK(condition) if (!(condition)) return __LINE__

int main(void)
{
    char *problem = "unset";
    snapfs *client = (snapfs *)problem;
    CHECK(snapfs_connect(NULL, SNAPFS_NO_START, &client, NULL) == -ECONNREFUSED && !client);
    CHECK(snapfs_connect(NULL, 64, &client, NULL) == -EINVAL);
    snapfs_close(NULL);
    CHECK(snapfs_connect(NULL, 0, &client, &problem) == 0 && !problem);
    struct snapfs_streams unsized = {.output = 1};
    CHECK(snapfs_request(client, "{\"verb\": \"ls\"}", &unsized, NULL) == -EINVAL);
    snapfs_close(client);
    CHECK(snapfs_connect(NULL, SNAPFS_SEND_CONTEXT, &client, NULL) == 0);
    CHECK(snapfs_request(client, "{\"verb\": \"fly\"}", NULL, NULL) == 1);
    CHECK(snapfs_request(client, "{\"verb\": \"init\", \"path\": \"ws\"}", NULL, NULL) == 0);

    /* The command's first output cancels it. */
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    int ends[2];
    CHECK(pipe(ends) == 0);
    streams.cancel = ends[0];
    streams.output = ends[1];
    const char *run = "{\"verb\": \"run\", \"workspace\": \"ws\","
                      " \"command\": [\"sh\", \"-c\", \"echo; sleep 600\"]}";
    CHECK(snapfs_request(client, run, &streams, NULL) == -ECANCELED);
    snapfs_close(client);
    return 0;
}
"""


def test_refusals_null_outputs_and_cancelling_do_what_the_header_says(snapfs, library):
    # What lies beside the caller's program must not be taken for the daemon.
    write_files(snapfs.top, {"ws/file": "", "snapfsd": "#!/bin/sh\nexit 1\n"})
    (snapfs.top / "snapfsd").chmod(0o755)
    build(snapfs, MISUSE)
    assert snapfs.sh("./program || echo failed at line $?") == ""
    assert snapfs.json("wait", "r1", status=None)["reason"] == "killed"


def test_the_header_serves_cplusplus(snapfs, library):
    source = "#include <snapfs.h>\n#include <stdio.h>\nint main() { puts(snapfs_version()); }\n"
    build(snapfs, source, "c++")
    assert f"snapfs {snapfs.sh('./program')}" == snapfs.text("--version")
