"""Generate the package's stubs from the protos: generate.py [FOLDER].

They are committed, so that pip can build the package with no protoc. `./dev format` runs this.
"""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTOS = HERE.parents[1] / "proto"


def generate(folder: Path) -> None:
    """Write the stubs into FOLDER/malkus."""
    api = sorted(PROTOS.glob("malkus/v1/*.proto"))
    services = [proto for proto in api if "\nservice " in proto.read_text()]
    protoc = ["protoc", f"-I{PROTOS}", f"-I{HERE}"]
    views = HERE / "malkus/_transport/packed.proto"
    plugin = f"--plugin=protoc-gen-grpc_python={shutil.which('grpc_python_plugin')}"
    for arguments in (
        [f"--python_out={folder}", f"--pyi_out={folder}", *api, views],
        [plugin, f"--grpc_python_out={folder}", *services],
    ):
        subprocess.run([*protoc, *map(str, arguments)], check=True)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else HERE)
