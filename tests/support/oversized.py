"""Inputs beyond docc's limits. As a script, it tries each under a cap on memory and CPU time.

It works in the current folder, and prints the refusals as JSON.
"""

import gzip
import json
import resource
from pathlib import Path

import docc
from docc import limits
from docc_c.driver.arguments import CommandLine
from docc_c.driver.messages import UsageError
from docc_sdk.tensor.einstein import parse_equation
from docc_tune.store import files as exports

#: What all cases together may take: the bytes beyond those of the imports, and the seconds.
MEMORY, SECONDS = 400 << 20, 30


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


def sparse(name, limit):
    with Path(name).open("wb") as file:
        file.truncate(limit.most + 1)
    return Path(name)


def sdfg(body="", containers="", stop="n"):
    loop = f'{{"type": "for", "variable": "i", "start": 0, "stop": "{stop}", "body": [{body}]}}'
    head = '"format": "docc-sdfg", "version": 1, "name": "f", "arguments": ["n"], "symbols": ["n"]'
    text = f'{{{head}, "containers": [{containers}], "body": [{loop}]}}'
    return docc.load(written("f.json", text))


def nested(depth):
    return sdfg('{"type": "while", "body": [' * (depth - 1) + "]}" * (depth - 1))


def of_rank(rank):
    array = {"name": "a", "dtype": "int8", "kind": "array", "shape": [1] * rank}
    body = '{"type": "allocate", "container": "a"}'
    return sdfg(body, json.dumps({**array, "strides": [1] * rank}))


def doubling_responses():
    for number in range(40):
        written(f"r{number}", f"@r{number + 1} @r{number + 1}")
    return CommandLine(["@r0"])


def packed_export():
    """The limit is lowered, since a gigabyte takes seconds to unpack. It is above the cap."""
    exports.STORE_BYTES = limits.STORE_BYTES._replace(most=MEMORY + 1)
    Path("packed.gz").write_bytes(gzip.compress(bytes(4 << 20), 1) * 500)
    return exports.load(Path("packed.gz"))


def wide(count):
    return " + ".join(f"a{number}" for number in range(count))


#: Each input, and the parts of its refusal.
CASES = {
    "large SDFG": (
        lambda: docc.load(sparse("big.json", limits.SDFG_BYTES)),
        ["big.json: the file", "2,147,483,648 bytes", "folder="],
    ),
    "many values": (lambda: sdfg("[]," * 10_000_001), ["f.json: ", "20,000,000 JSON values"]),
    "many nodes": (
        lambda: sdfg(",".join(['{"type": "break"}'] * 500_000)),
        ["f.json: ", "500,000 nodes", "in parts"],
    ),
    "deep SDFG": (lambda: nested(401), ["f.json: ", "400 levels of nesting"]),
    "very deep SDFG": (lambda: nested(200_000), ["f.json:1:", "400 levels of nesting"]),
    "rank": (lambda: of_rank(129), ["f.json: `a`", "128 axes"]),
    "long expression": (lambda: sdfg(stop=wide(20_000)), ["$.body[0].stop", "100,000 characters"]),
    "deep expression": (lambda: sdfg(stop="-" * 90_000 + "n"), [".stop", "nested too deeply"]),
    "nested expression": (lambda: sdfg(stop="-" * 401 + "n"), [".stop", "400 levels"]),
    "product of sums": (
        lambda: sdfg(stop="*".join(f"(a{k} + 1)" for k in range(60))),
        [".stop", "too much work"],
    ),
    "terms": (
        lambda: docc.SDFGBuilder("f").argument(
            "a", docc.DType.INT8, [docc.symbolic.symbol(f"n{k}") + 1 for k in range(60)]
        ),
        ["10,000 terms"],
    ),
    "factors": (lambda: sdfg(stop="*".join("n" * 257)), [".stop", "256 factors"]),
    "large number": (lambda: sdfg(stop="9" * 200), [".stop", "512 bits"]),
    "large recipe": (
        lambda: docc.Recipe.load(sparse("r.json", limits.RECIPE_BYTES)),
        ["r.json: the file", "8,388,608 bytes"],
    ),
    "endless recipe": (lambda: docc.Recipe.load("/dev/zero"), ["/dev/zero: ", "8,388,608 bytes"]),
    "deep recipe": (
        lambda: docc.Recipe.load(written("r.json", "[" * 1_000_000)),
        ["r.json:1: ", "32 levels of nesting"],
    ),
    "large export": (
        lambda: exports.load(sparse("all.jsonl", limits.STORE_BYTES)),
        ["all.jsonl: the file", "1,073,741,824 bytes"],
    ),
    "deep export": (
        lambda: exports.load(written("all.jsonl", "\n" + "[" * 1_000_000)),
        ["all.jsonl:2: ", "nested too deeply"],
    ),
    "packed export": (packed_export, ["packed.gz: unpacked, the file is beyond"]),
    "large C file": (
        lambda: docc.load(sparse("big.c", limits.C_BYTES)),
        ["big.c: the file", "67,108,864 bytes"],
    ),
    "large response file": (
        lambda: CommandLine([f"@{sparse('flags', limits.RESPONSE_BYTES)}"]),
        ["flags: the file", "16,777,216 bytes"],
    ),
    "doubling response files": (doubling_responses, ["2,000 response files"]),
    "operands": (lambda: parse_equation("i," * 64 + "i", [1] * 65), ["einsum", "64 operands"]),
}


def refusal(case):
    try:
        case()
    except (docc.CompileError, UsageError) as error:
        return str(error)
    except MemoryError:
        return "it ran out of memory"
    return "it was accepted"


if __name__ == "__main__":
    sdfg()
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    memory = pages * resource.getpagesize() + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    print(json.dumps({name: refusal(case) for name, (case, _) in CASES.items()}))
