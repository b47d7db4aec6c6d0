"""Loads the runner from the start of stdin, so that an image needs no file of ours."""

import json
import os
import sys
import types

# Jobs write to the working directory, so nothing is imported from there.
sys.path.remove("")
# Unbuffered, and exactly as long as announced: the jobs follow on the same pipe.
text = b""
while len(text) < int(sys.argv[1]):
    text += os.read(0, int(sys.argv[1]) - len(text)) or sys.exit()
start = json.loads(text)
del sys.argv[1:]
for name, source in start["modules"]:
    sys.modules[name] = types.ModuleType(name)
    exec(compile(source, f"<{name}>", "exec"), vars(sys.modules[name]))
# Nor can a job import the runner's modules, and change them.
loaded = {name: sys.modules.pop(name) for name, _ in start["modules"]}
loaded["runner"].serve(start["limits"])
