"""A project directory that is tracked, and is used through "."."""

from harness import wait_until

PROJECT = """
    git init -q; mkdir -p src node_modules/dep/bin node_modules/.bin build empty cache/sealed
    printf 'node_modules\\nbuild\\n*.db\\ncache\\n' >.gitignore
    echo one >src/a; echo two >src/b; echo secret >.env; chmod 600 .env
    echo tool >node_modules/dep/bin/tool; chmod 4755 node_modules/dep/bin/tool
    ln -s ../dep/bin/tool node_modules/.bin/tool; ln -s nowhere dangling
    head -c 300000 /dev/urandom >build/out; ln build/out build/twin; truncate -s 5M build/sparse
    mkfifo build/pipe; echo kept >cache/sealed/file; chmod 555 cache/sealed; chmod 2750 build
    sqlite3 app.db 'create table t(x); insert into t values (1)'
    git add .; git commit -qm first
"""


class Directory:
    def __init__(self, snapfs, script="mkdir src; echo one >src/a", *options):
        self.snapfs = snapfs
        self.path = snapfs.top / "app"
        self.path.mkdir()
        self.sh(script)
        self("init", ".", *options)

    def __call__(self, *arguments, **options):
        return self.snapfs(*arguments, cwd=self.path, **options)

    def __truediv__(self, name):
        return self.path / name

    def json(self, *arguments, **options):
        return self.snapfs.json(*arguments, cwd=self.path, **options)

    def error(self, *arguments, **options):
        return self.snapfs.error(*arguments, cwd=self.path, **options)

    def sh(self, script):
        return self.snapfs.sh(script, self.path)

    def seen(self, script):
        """What a script prints in `run .`."""
        return self("run", ".", "--", "sh", "-ec", script).stdout.decode()

    def steps(self):
        """The kinds of the steps in its history, oldest first."""
        return [step["kind"] for step in self.json("log", "app.origin")["entries"]][::-1]

    def await_checkpoint(self, path, content):
        """A ref by time, unlike a bare name, causes no scan."""

        def is_there():
            return self.snapfs("cat", "app.origin@{0s}", path, status=None).stdout == content

        wait_until(is_there, f"{path} is checkpointed", timeout=30)
