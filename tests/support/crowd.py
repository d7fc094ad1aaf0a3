"""``python crowd.py SEED`` starts 16 processes that compile into one cache, and kills half.

It prints the number of each process with each right answer, and then how each has ended. They are
forked, to pay for the imports once. One is killed with its C compiler, at a step of its own.
"""

import os
import random
import signal
import sys
import threading
import traceback

import numpy as np

import docc

PROCESSES = 16


def scaled(u, k):
    u *= k
    return u[1:]


def total(u, k):
    return (u * k).sum()


def work(number):
    for function in (scaled, total)[:: (-1) ** (number // 2)]:
        ours, theirs = np.arange(9.0) + number, np.arange(9.0) + number
        assert np.array_equal(docc.native(function, "none")(ours, 3), function(theirs, 3))
        assert np.array_equal(ours, theirs)
        os.write(1, b"right %d\n" % number)


def die_at(step, count):
    """Be killed the `count`-th time that a step is about to be taken, or a little after it."""

    def kill():
        os.killpg(0, signal.SIGKILL)

    def hook(event, arguments):
        nonlocal count
        is_write = event == "open" and "w" in str(arguments[1])
        if step == ("write" if is_write else event) and (count := count - 1) == 0:
            threading.Timer(0.05, kill).start() if step == "subprocess.Popen" else kill()

    sys.addaudithook(hook)


def main(seed):
    native = docc.native(lambda u: u * 2, "none")
    native(np.ones(1))  # This imports the compiler.
    steps = ["write", "os.rename", "subprocess.Popen", "shutil.rmtree"]
    chance, (gate, opener), children = random.Random(seed), os.pipe(), []
    for number in range(PROCESSES):
        step = steps[number // 2 % len(steps)]
        count = chance.randint(1, 1 if step == "subprocess.Popen" else 3)
        if child := os.fork():
            children.append(child)
            continue
        os.setpgid(0, 0)
        os.close(opener)
        os.read(gate, 1)
        if number % 2:
            die_at(step, count)
        try:
            work(number)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(opener)
    print("ended", *[os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in children])


if __name__ == "__main__":
    main(int(sys.argv[1]))
