//! What ordinary scripts do, and other sandboxes break.

use skillhost_sandbox::Runtime;

use super::rig::{Extras, each_tier, printed};

const PYTHON: &str = r#"
import asyncio, multiprocessing, os, shutil, signal, sqlite3, subprocess, sys, tempfile, zipfile
from multiprocessing import shared_memory
import sibling
from scripts.sibling import square

async def echo():
    child = await asyncio.create_subprocess_exec("echo", "async", stdout=subprocess.PIPE)
    return (await child.communicate())[0]

if __name__ == "__main__":
    assert sys.argv == ["scripts/main.py", "-x", "a b"] and os.path.samefile(__file__, "scripts/main.py")
    assert os.path.basename(os.getcwd()) == "demo" and sibling.square(2) == 4
    assert asyncio.run(echo()) == b"async\n"
    assert subprocess.check_output([sys.executable, "scripts/child.py"], start_new_session=True) == b"9\n"

    child = subprocess.Popen(["sleep", "100"], start_new_session=True)
    os.killpg(os.getpgid(child.pid), signal.SIGKILL)
    assert child.wait() == -signal.SIGKILL

    with tempfile.TemporaryDirectory() as folder:
        os.chmod("scripts/child.py", 0o640)
        os.utime("scripts/child.py", (1e9, 1e9))
        copy = shutil.copy2("scripts/child.py", folder)
        assert (os.stat(copy).st_mode & 0o777, os.stat(copy).st_mtime) == (0o640, 1e9)
        os.rename(copy, "output/moved.py")
        shutil.copytree("scripts", folder + "/tree")

    database = sqlite3.connect("output/data.db")
    database.executescript("pragma journal_mode=wal; create table t(x); insert into t values (7)")
    assert database.execute("select x from t").fetchone() == (7,)
    with zipfile.ZipFile("output/skill.zip", "w") as archive:
        archive.write("scripts/main.py")

    for method in (None, "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(square, [1, 2, 3]) == [1, 4, 9]
    segment = shared_memory.SharedMemory(create=True, size=8)
    segment.buf[0] = 5
    again = shared_memory.SharedMemory(segment.name)
    assert again.buf[0] == 5
    segment.unlink()
    print("all well")
"#;

const NODE: &str = r#"
import assert from "node:assert";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { square } from "./sibling.mjs";

assert.equal(process.argv[1], fileURLToPath(import.meta.url));
assert.equal(spawnSync(process.execPath, ["-p", "6 * 7"], { encoding: "utf8" }).stdout, "42\n");
const worker = new Worker("require('node:worker_threads').parentPort.postMessage(3)", { eval: true, execArgv: [] });
assert.equal(square((await once(worker, "message"))[0]), 9);
fs.copyFileSync("scripts/sibling.mjs", `${os.tmpdir()}/copy.mjs`);
assert.ok(os.cpus().length > 0 && process.memoryUsage().rss > 0 && os.userInfo().username);
assert.ok(Object.values(os.networkInterfaces()).flat().every((found) => found.internal));
console.log("all well");
"#;

const SHELL: &str = r#"#!/usr/bin/env bash
set -euo pipefail
printf 'b\na\nb\n' | sort | uniq -c | awk '{ print $2 $1 }' | tr -d '\n' > output/counts
[ "$(cat output/counts)" = a1b2 ]
diff <(echo same) - <<< same
made="$(mktemp -d)/made.sh"
printf '#!/bin/sh\necho made\n' > "$made"
chmod +x "$made"
[ "$("$made")" = made ] && [ "$(scripts/helper)" = helped ]
tar -cf output/all.tar scripts && tar -xf output/all.tar -C "$HOME" && cp -a scripts "$TMPDIR" && touch output/counts
timeout 0.1 sleep 100 || [ $? = 124 ]
yes | head -n 1 > /dev/null || [ $? = 141 ]
echo note > /dev/stderr
echo "all well"
"#;

#[test]
fn python_works() {
    each_tier(|rig| {
        rig.add("scripts/sibling.py", "def square(x): return x * x");
        rig.add(
            "scripts/child.py",
            "from scripts.sibling import square; print(square(3))",
        );
        assert_eq!(printed(&rig.python(PYTHON, &["-x", "a b"])), "all well");
        // The skill's root comes behind the standard library.
        rig.add("tempfile.py", "raise SystemExit('shadowed')")
            .add("sitecustomize.py", "print('ran unasked')");
        assert_eq!(printed(&rig.python(PYTHON, &["-x", "a b"])), "all well");
    });
}

#[test]
fn node_works() {
    each_tier(|rig| {
        if rig.has(Runtime::Node) {
            rig.add("scripts/sibling.mjs", "export const square = (x) => x * x;");
            assert_eq!(
                printed(&rig.run("scripts/main.mjs", NODE, &Extras::default())),
                "all well"
            );
        }
    });
}

#[test]
fn shell_works() {
    each_tier(|rig| {
        let outcome = rig.add("scripts/helper", "#!/bin/sh\necho helped").run(
            "scripts/task",
            SHELL,
            &Extras::default(),
        );
        assert_eq!(
            (printed(&outcome), outcome.stderr.as_str()),
            ("all well", "note\n")
        );
    });
}
