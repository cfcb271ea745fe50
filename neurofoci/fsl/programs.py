"""Running FSL's programs, whose exit codes cannot be trusted."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from neurofoci.errors import MissingInputError, ProgramError

_SHOWN_LINES = 8


@dataclass(frozen=True)
class Call:
    """A finished command, with what it printed on either stream."""

    arguments: tuple[str, ...]
    output: str
    exit_code: int

    @property
    def command_line(self) -> str:
        return shlex.join(self.arguments)

    def failure(self, cause: str) -> ProgramError:
        said = " / ".join(self.output.strip().splitlines()[-_SHOWN_LINES:]) or "nothing"
        return ProgramError(f"`{self.command_line}` {cause}. It printed: {said}")

    def require(self, *paths: Path) -> None:
        """Raise unless the command exited with 0 and left all these files."""
        if self.exit_code:
            raise self.failure(f"failed with exit code {self.exit_code}")
        for path in paths:
            if not path.is_file() or not path.stat().st_size:
                raise self.failure(f"exited with 0 but wrote no {path.name}")


def locate(program: str, instead: str) -> str:
    """The program's path. `instead` is the option that does without it."""
    if not (path := shutil.which(program)):
        raise MissingInputError(
            f"FSL's `{program}` is not on PATH. Install FSL, or use the neurofoci image built with "
            f"--target fsl; or {instead}."
        )
    return path


def call(*arguments: str, folder: Path | None = None) -> Call:
    """Run a program without a shell. Give it plain names within `folder`: FSL splits paths."""
    environment = os.environ | {"FSLOUTPUTTYPE": "NIFTI_GZ", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        arguments,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        text=True,
    )
    return Call(arguments, done.stdout, done.returncode)


def version_in(text: str) -> str:
    match = re.search(r"(?i)(?:version|pyfix|fix)\W+v?(\d+(?:\.\d+)+)", text)
    return match[1] if match else "unknown"
