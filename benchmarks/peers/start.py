"""Runs the peer whose module the first argument names, inside the peer's environment."""

import runpy
import sys
from types import ModuleType

if __name__ == "__main__":
    # PyPI's torchvision is compiled for CUDA, and beside a CPU build of torch this one module of it
    # fails to import. It serves only torch.compile, which no peer uses.
    unused = "torchvision._meta_registrations"
    sys.modules[unused] = ModuleType(unused)
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
