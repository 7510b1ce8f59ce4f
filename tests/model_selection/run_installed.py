"""Run scikit-learn's installed tests against the drop-ins. Arguments are passed on to pytest."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TEST_MODULES = [
    "sklearn.model_selection.tests.test_search",
    "sklearn.model_selection.tests.test_validation",
    "sklearn.feature_selection.tests.test_sequential",
]

if __name__ == "__main__":
    plugin_directory = str(Path(__file__).resolve().parent)
    python_path = os.pathsep.join(filter(None, [plugin_directory, os.environ.get("PYTHONPATH")]))
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "dropin_plugin",
        "-p",
        "no:cacheprovider",
    ]
    # An empty working directory keeps this project's pytest configuration from applying.
    with TemporaryDirectory() as working_directory:
        process = subprocess.run(
            [*command, "--pyargs", *TEST_MODULES, *sys.argv[1:]],
            cwd=working_directory,
            env=os.environ | {"PYTHONPATH": python_path},
            check=False,
        )
    sys.exit(process.returncode)
