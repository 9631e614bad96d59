"""Shrinks the recipes in a job's process and in a script that trains. Others start as ever."""

import re
import sys

if re.search(r"partwise_service\.jobs\.runner|partwise\.train", " ".join(sys.orig_argv)):
    from pytest import MonkeyPatch
    from tests.small.recipes import shrink_recipes

    shrink_recipes(MonkeyPatch())
