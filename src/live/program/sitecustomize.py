"""Python imports this as it starts, since `retrystorm exec` puts its folder first on PYTHONPATH."""

import os
import sys
from contextlib import suppress
from importlib import import_module

folder = os.environ["RETRYSTORM_TRIAL_FOLDER"]
sys.path.remove(folder)
# This file hides any that the interpreter has of its own.
this_module = sys.modules.pop("sitecustomize")
with suppress(ImportError):
    import_module("sitecustomize")
sys.modules.setdefault("sitecustomize", this_module)

try:
    from retrystorm.virtual.program import install

    install()
except Exception as error:  # noqa: BLE001 (Python would only print it, and then run the program on the real clock)
    with open(os.path.join(folder, "failure"), "w", encoding="utf-8") as failure:
        failure.write(
            f"{sys.executable} needs this version of the retrystorm package, and could not load it: {error}. "
            f"Run `{sys.executable} -m pip install SOURCE`, where SOURCE is a checkout, a wheel or the git URL"
        )
    os._exit(1)
