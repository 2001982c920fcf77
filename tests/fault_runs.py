"""Real faults in real processes: `python fault_runs.py NAME PANEL FOLDER` prints what it saw.

Polars' threads do not survive a fork, so this process only imports, and forks all the work.
"""

import json
import os
import pickle
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter
from importlib import import_module
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import ldscope
from ldscope import InputError
from ldscope.scoring import run
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.store import writer
from ldscope.store.reader import ScoreStore

SHARDS, REFUSED = 3, 3
LOOK = 0.001  # seconds between looks at a child


def score(panel, out, threads=1, **options):
    return ldscope.score(panel, out, derived="alt", threads=threads, **options)


def contents(store):
    return {p.relative_to(store): p.is_file() and p.read_bytes() for p in store.rglob("*")}


def finished(store):
    """The finished shards, each with what would change if it were written again."""
    return {(p.name, (p / "sums.json").stat().st_mtime_ns) for p in store.glob("shard-*")}


def start(work):
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    except InputError as error:
        sys.stderr.write(f"{error}\n")
        os._exit(REFUSED if "Make room" in str(error) else 1)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def warm(panel, folder):
    """Score once in a child, and then load the modules and kernels that it needed."""
    listing = folder / "loaded"

    def work():
        score(panel, folder / "right")
        loaded = {
            name: {k: v.signatures for k, v in vars(module).items() if isinstance(v, Dispatcher)}
            for name, module in list(sys.modules.items())
            if name.startswith("ldscope.")
        }
        listing.write_bytes(pickle.dumps(loaded))

    assert status(start(work)) == 0
    for name, kernels in pickle.loads(listing.read_bytes()).items():
        module = import_module(name)
        for kernel, signatures in kernels.items():
            for signature in signatures:
                getattr(module, kernel).compile(signature)
    return contents(folder / "right")


def is_whole_or_refused(out, right):
    for name, data in contents(out).items():
        assert not name.parts[0].startswith("shard-") or data == right[name]
    try:
        ScoreStore.open(out)
    except InputError:
        assert not (out / "manifest.json").exists()


def kills(panel, folder):
    """Each run is killed a random way through one of its steps, and then started again."""
    right, out, rng, seen = warm(panel, folder), folder / "store", random.Random(9), Counter()
    steps = [(run, "score_shard"), (writer, "write_shard"), (writer, "begin"), (writer, "finish")]
    log, took = folder / "steps", {}

    def work(shard):
        def logged(step, name):
            def call(*arguments):
                with log.open("a", buffering=1) as file:
                    print(name, time.monotonic(), file=file)
                    result = step(*arguments)
                    print("between", time.monotonic(), file=file)
                return result

            return call

        for module, name in steps:
            setattr(module, name, logged(getattr(module, name), name))
        score(panel, out, shard=shard)

    def events():
        return [line.split() for line in log.read_text().split("\n")[:-1]]

    def run_to_the_end():
        log.write_text("")
        assert status(start(lambda: work(None))) == 0 and contents(out) == right
        for (name, begun), (_, ended) in zip(events()[::2], events()[1::2], strict=True):
            took[name] = min(took.get(name, 9), float(ended) - float(begun))
        shutil.rmtree(out)

    run_to_the_end()
    while seen["kills"] < 50:
        before = finished(out)
        names = ["begin", *["score_shard", "write_shard"] * (SHARDS - len(before)), "finish"]
        step = min(rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 4]), len(names) - 1)
        shard = "1/1" if rng.random() < 0.2 and names[step] != "finish" else None
        log.write_text("")
        pid = start(lambda: work(shard))  # noqa: B023
        while len(events()) <= 2 * step:
            ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            assert not ended or len(events()) > 2 * step
            time.sleep(LOOK)
        time.sleep(rng.random() * took[names[step]])
        os.kill(pid, signal.SIGKILL)
        if status(pid) == -signal.SIGKILL:
            last = events()[-1][0]
            seen.update(kills=1, in_scoring=last == "score_shard", in_writing=last == "write_shard")
            seen.update(after_a_shard=bool(finished(out)))
        assert finished(out) >= before
        is_whole_or_refused(out, right)
        if seen["kills"] == 50 or (len(finished(out)) == SHARDS and names[step] == "finish"):
            run_to_the_end()
    return {name: int(count) for name, count in seen.items()}


def races(panel, folder):
    """Four jobs start at once on a new folder, and none writes a shard until all have scored it."""
    right, out, marks = warm(panel, folder), folder / "store", folder / "marks"
    marks.mkdir()

    def work(threads):
        write, read = writer.write_shard, GenotypeInput.variants

        def together(path, shard, tables):
            (marks / f"{shard.number}-{threads}").touch()
            deadline = time.monotonic() + 60
            while len(list(marks.glob(f"{shard.number}-*"))) < 4:
                assert time.monotonic() < deadline
                time.sleep(5 * LOOK)
            write(path, shard, tables)

        def counted(source):
            (marks / f"pass-{threads}").touch()
            return read(source)

        writer.write_shard, GenotypeInput.variants = together, counted
        score(panel, out, threads, shard="1/1")

    assert list(map(status, [start(lambda n=n: work(n)) for n in (1, 2, 3, 4)])) == [0] * 4
    before = finished(out)
    assert status(start(lambda: score(panel, out))) == 0
    assert contents(out) == right and finished(out) == before
    return {"passes": len(list(marks.glob("pass-*")))}


def with_more_room_each_time(works, out, right):
    seen = Counter()
    for work in works:
        before = finished(out)
        if (code := status(start(work))) == 0:
            break
        assert code == REFUSED and finished(out) >= before and not any(out.glob(".draft-*"))
        is_whole_or_refused(out, right)
        seen.update(errors=1, after_a_shard=int(bool(finished(out))))
    assert contents(out) == right
    return seen


def size_limits(panel, folder):
    def work(limit):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        score(panel, folder / "store")

    works = (lambda n=n: work(4**n * 100) for n in range(12))
    return with_more_room_each_time(works, folder / "store", warm(panel, folder))


def full_disks(panel, folder):
    """To be run with mounts of its own, which end with it."""
    right, disk = warm(panel, folder), folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)

    def work(size):
        subprocess.run(["mount", "-o", f"remount,size={size}k", disk], check=True)
        score(panel, disk / "store")

    works = (lambda size=size: work(size) for size in range(8, 4000, 140))
    return with_more_room_each_time(works, disk / "store", right)


if __name__ == "__main__":
    sys.stdout.write(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))))
