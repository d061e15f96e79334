"""
Random work in an origin, its workspaces and a second store, beside a simple reference.

Every write makes a version of a file that no other write does. The reference knows which versions
each side holds, and which it has seen. From that it tells what a merge, update or apply must bring,
may replace, and has to call a conflict. Once a file was taken back somewhere, it only checks that
none of its versions is lost. SNAPFS_SEED picks one seed, to repeat a failure.
"""

import copy
import os
import random
import shlex
from collections import Counter, namedtuple

from projects import contents

Version = namedtuple("Version", "text author serial")
ABSENT = Version(None, "nobody", 0)
IGNORED = "built.o"
MAX_WORKSPACES = 6


class Side:
    def __init__(self, store, name, top):
        self.store, self.name, self.top = store, name, top
        self.files, self.seen = {}, {ABSENT}
        self.steps, self.labels, self.applies = [], {}, []
        self.is_pulled, self.inherited = False, set()

    def version(self, path):
        return self.files.get(path, ABSENT)

    def inherit(self, other):
        self.files, self.seen = dict(other.files), set(other.seen)
        self.inherited = set() if other.name == "origin" else set(other.files)

    def read(self):
        return {path: file[0].decode() for path, file in contents(self.top).items()}

    def expected(self):
        return {path: version.text for path, version in self.files.items() if version.text}


def differing(one, other):
    paths = {*one, *other}
    return {path for path in paths if one.get(path, ABSENT).text != other.get(path, ABSENT).text}


class Model:
    def __init__(self, stores, seed, counts):
        self.stores, self.seed, self.counts = stores, seed, counts
        self.random, self.story, self.serial = random.Random(seed), [f"seed {seed}"], 0
        self.taken_back, self.applier = set(), {}
        self.last_applied, self.handed_over = None, set()
        self.origin = Side(stores[0], "origin", stores[0].top / f"origin{seed}")
        self.origin.top.mkdir()
        self.origin.files = {".gitignore": Version("*.o\n", "user", 0)}
        self.origin.files.update({name: Version(f"{name}\n", "user", 0) for name in "abcz"})
        self.origin.seen.update(self.origin.files.values())
        for path, text in self.origin.expected().items():
            (self.origin.top / path).write_text(text)
        self.workspaces = []
        name = self.new_name()
        stores[0]("init", self.origin.top, "--name", name)
        self.add(stores[0], name, self.origin)

    def new_name(self):
        self.serial += 1
        return f"w{self.seed}-{self.serial}"

    def add(self, store, name, source):
        side = Side(store, name, store.mount(name))
        side.inherit(source)
        side.is_pulled = source.is_pulled
        self.workspaces.append(side)
        return side

    def ask(self, store, *arguments, **options):
        self.story.append(f"{store.top.name[:6]}: {shlex.join(map(str, arguments))}")
        return store.json(*arguments, **options)

    def pick(self, wanted=lambda side: True):
        return self.random.choice([side for side in self.workspaces if wanted(side)] or [None])

    def change(self, side):
        """Makes a new version in the reference, and gives the command that writes it."""
        self.serial += 1
        known = sorted(set(side.files) - {".gitignore", "z"})
        path = self.random.choice([*"abc", "d/e", IGNORED, f"n{self.serial}", f"d/{side.name}",
                                   f"d/{side.name}", *known])
        text = None if self.random.random() < 0.15 else f"{self.serial}\n"
        if text or side.version(path).text:
            side.files[path] = Version(text, side.name, self.serial)
            side.seen.add(side.files[path])
        if side is self.origin and not text:  # which may discard an apply
            self.taken_back.add(path)
        return f"mkdir -p d; echo {self.serial} > {path}" if text else f"rm -f {path}"

    def note_step(self, side, kind, before):
        if differing(before, side.files):
            side.steps.append((kind, before, dict(side.files)))

    def take_back(self, side, files, paths):
        for path in paths:
            side.files[path] = files.get(path, ABSENT)
        self.taken_back.update(paths)

    def edit(self):
        side = self.random.choice([self.origin, *self.workspaces])
        script = self.change(side)
        self.story.append(f"in {side.name}: {script}")
        side.store.sh(script, side.top)

    def run(self):
        side = self.pick()
        before = dict(side.files)
        script = "; ".join(self.change(side) for _ in range(self.random.randint(1, 3)))
        self.ask(side.store, "run", side.name, "--", "sh", "-ec", script)
        self.note_step(side, "run", before)

    def undo(self):
        side = self.pick(lambda side: side.steps)
        if side:
            _, before, after = side.steps[-1]
            paths = differing(before, after)
            result = self.ask(side.store, "undo", side.name, status=None)
            if paths & differing(after, side.files):
                assert "has changed since" in result["error"]["message"]
            elif "error" not in result:
                self.take_back(side, before, paths)
                side.steps.pop()
                self.counts["undo"] += 1
            else:  # the step made or removed a directory that is in use now
                assert result["error"]["message"].startswith("d"), result

    def label(self):
        side, label = self.pick(), self.new_name()
        self.ask(side.store, "snapshot", side.name, label)
        side.labels[label] = dict(side.files)

    def restore(self):
        side = self.pick(lambda side: side.labels)
        if side:
            label, before = self.random.choice(sorted(side.labels)), dict(side.files)
            self.ask(side.store, "restore", side.name, f"{side.name}@{label}")
            saved = side.labels[label]
            self.take_back(side, saved, {path for path in {*saved, *before}
                                         if saved.get(path) != before.get(path)})
            self.note_step(side, "restore", before)
            self.counts["restore"] += 1

    def fork(self):
        if len(self.workspaces) == MAX_WORKSPACES:
            side = self.workspaces.pop(self.random.randrange(1, MAX_WORKSPACES))
            self.ask(side.store, "rm", "--force", side.name)
        side, name = self.pick(), self.new_name()
        self.ask(side.store, "fork", side.name, name)
        self.add(side.store, name, side)

    def travel(self):
        if len(self.workspaces) < MAX_WORKSPACES:
            side, name, remote = self.pick(), self.new_name(), self.stores[0].top / "remote"
            other = self.stores[side.store is self.stores[0]]
            self.ask(side.store, "push", side.name, remote, "--name", name)
            self.ask(other, "pull", remote, name)
            self.add(other, name, side).is_pulled = True
            self.counts["travel"] += 1

    def collect(self):
        store = self.random.choice(self.stores)
        self.ask(store, "gc", "--older-than", "0")
        for side in self.workspaces:
            if side.store is store:
                side.steps.clear()
                del side.applies[:-1]

    def check_outcome(self, ours, theirs, path, outcome):
        mine, other = ours.version(path), theirs.version(path)
        if outcome == "taken" and mine.text:
            assert mine in theirs.seen, f"{path} is lost"
        if path in self.taken_back:
            return
        if other not in ours.seen and not mine.text:  # the base may lack the file too
            assert outcome != "kept", path
        elif other not in ours.seen:
            assert outcome == ("taken" if mine in theirs.seen else "conflict"), path
        elif mine not in theirs.seen:
            assert outcome == "kept", path

    def bring(self, ours, theirs, *command):
        """Runs a merge, update or apply. Gives whether it went through."""
        before, result = dict(ours.files), self.ask(ours.store, *command, status=None)
        if "error" in result:
            assert "merge base" in result["error"]["message"], result
            assert ours.is_pulled or theirs.is_pulled or self.counts["travel"], result
            self.counts["no base"] += 1
            return False
        conflicts, found = {conflict["path"] for conflict in result["conflicts"]}, ours.read()
        paths = differing(ours.files, theirs.files)
        for path in sorted(paths - {IGNORED}):
            if path in conflicts:
                self.check_outcome(ours, theirs, path, "conflict")
            elif not conflicts:
                is_taken = found.get(path) == theirs.version(path).text
                self.check_outcome(ours, theirs, path, "taken" if is_taken else "kept")
        self.counts["conflict" if conflicts else command[0]] += 1
        if conflicts:
            self.settle(ours, theirs, conflicts)
            return False
        if IGNORED in paths and found.get(IGNORED) != ours.version(IGNORED).text:
            assert command[0] == "update" and ours.version(IGNORED).author != ours.name or (
                IGNORED in self.taken_back or not ours.version(IGNORED).text)
        for path, version in theirs.files.items():
            is_news = path in paths or version not in ours.seen
            if found.get(path) == version.text and is_news:
                ours.files[path] = version
        ours.files.update({path: ABSENT for path in paths - set(theirs.files) - set(found)})
        ours.seen |= theirs.seen
        self.note_step(ours, command[0], before)
        return True

    def settle(self, ours, theirs, paths):
        """Ends a conflict as a user would, by making both sides the same."""
        assert ours.read() == ours.expected()
        for path in sorted(paths):
            version = theirs.files[path] = ours.version(path)
            theirs.seen.add(version)
            self.taken_back.add(path)
            script = f"mkdir -p d; printf {shlex.quote(version.text or '')} > {path}"
            self.story.append(f"in {theirs.name}: {path} becomes {version.text!r}")
            theirs.store.sh(script if version.text else f"rm -f {path}", theirs.top)

    def merge(self):
        ours = self.pick()
        theirs = self.pick(lambda side: side is not ours and side.store is ours.store)
        if theirs:
            self.bring(ours, theirs, "merge", ours.name, theirs.name)

    def update(self):
        side = self.pick(lambda side: not side.is_pulled)
        self.bring(side, self.origin, "update", side.name)

    def apply(self):
        side, before = self.pick(lambda side: not side.is_pulled), dict(self.origin.files)
        own = {path for path, version in before.items()
               if version.author == side.name and self.applier.get(path) == (side.name, version)}
        shown = self.ask(side.store, "diff", side.name, "--patch", status=None)
        forecast = copy.copy(self.origin)
        forecast.top = self.origin.top.with_name(self.new_name())
        side.store.sh(f"cp -r {self.origin.top} {forecast.top}")
        (forecast.top.parent / "patch").write_text(shown["patch"])
        side.store.sh("git apply --allow-empty ../patch", forecast.top)
        had_directory = (self.origin.top / "d").exists()
        if not self.bring(self.origin, side, "apply", side.name):
            assert shown["conflicts"] or shown["needs_force"]
            return
        assert forecast.read() == self.origin.read() and not shown["conflicts"]
        assert not own & differing(self.origin.files, side.files), "its own work stayed behind"
        for path in differing(before, self.origin.files):
            self.applier[path] = (side.name, self.origin.version(path))
        has_directory = (self.origin.top / "d").exists()
        if differing(before, self.origin.files) or has_directory != had_directory:
            side.applies.append((before, dict(self.origin.files)))
            self.last_applied = side.applies[-1]

    def revert(self):
        side = self.pick(lambda side: side.applies)
        if side:
            before, after = side.applies[-1]
            paths, now = differing(before, after), self.origin.files
            result = self.ask(side.store, "apply", "--revert", side.name, status=None)
            clashes = paths & differing(after, now) & differing(before, now)
            conflicts = {conflict["path"] for conflict in result["conflicts"]}
            if side.applies[-1] is not self.last_applied:  # a later one may share inherited work
                self.handed_over |= {p for p in paths if p in side.inherited}
            assert conflicts - self.handed_over == clashes - self.handed_over
            if not conflicts:
                known = {version.text: version for version in self.origin.seen | side.seen}
                found = {path: known[text] for path, text in self.origin.read().items()}
                self.take_back(self.origin, found, self.handed_over)
                self.take_back(self.origin, before, paths - self.handed_over)
                side.applies.pop()
                self.applier = {path: by for path, by in self.applier.items() if path not in paths}
                self.counts["revert"] += 1

    def step(self):
        weights = {self.edit: 4, self.run: 5, self.undo: 2, self.label: 1, self.restore: 1,
                   self.fork: 1, self.travel: 1, self.collect: 0.5, self.merge: 3, self.update: 2,
                   self.apply: 4, self.revert: 1}
        self.random.choices(list(weights), list(weights.values()))[0]()
        for side in [self.origin, *self.workspaces]:
            assert side.read() == side.expected(), side.name

    def finish(self):
        for side in self.workspaces:
            for label, files in side.labels.items():
                side.store("restore", side.name, f"{side.name}@{label}")
                side.files = files
                assert side.read() == side.expected(), label
            side.store("rm", "--force", side.name)


def test_no_content_is_lost_and_diff_predicts_apply(snapfs, other, long):
    chosen, counts = os.environ.get("SNAPFS_SEED"), Counter()
    for seed in [int(chosen)] if chosen else range(150 if long else 4):
        model = Model([snapfs, other], seed, counts)
        try:
            for _ in range(60):
                model.step()
            model.finish()
        except Exception:
            print("\n".join(model.story))
            raise
    print(dict(counts))
    wanted = {"undo", "restore", "travel", "merge", "update", "apply", "revert", "conflict"}
    assert chosen or wanted <= set(counts)
    for store in (snapfs, other):
        store("fsck")
