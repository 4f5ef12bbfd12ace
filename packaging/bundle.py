"""Makes a wheel self-contained: `auditwheel repair`, with the C++ library and licences bundled too.

conda-forge's ONNX Runtime needs a newer libstdc++ than manylinux promises, and auditwheel has no
option to bundle one. This relies on the version of auditwheel that environment.yml names.
"""

import json
import shutil
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from auditwheel import policy, repair
from auditwheel.libc import Libc
from auditwheel.main import main
from elftools.elf.elffile import ELFFile

COMPILED_IN = {"cli11", "eigen", "indicators", "libhwy", "nlohmann_json"}
STB_WEAK, STB_GNU_UNIQUE = 2, 10
copy_library = repair.copylib


def policy_without_libstdcxx() -> str:
    policies = json.loads(policy._POLICY_JSON_MAP[Libc.GLIBC].read_text())
    for entry in policies:
        entry["lib_whitelist"] = [name for name in entry["lib_whitelist"] if "stdc++" not in name]
        for versions in entry["symbol_versions"].values():
            del versions["GLIBCXX"], versions["CXXABI"]
    return json.dumps(policies)


def make_private(library: Path) -> None:
    """Weakens its unique symbols. The loader would share them with the system's libstdc++, which
    NumPy loads, and the two could then disagree on the numbering of their locale facets."""
    image = bytearray(library.read_bytes())
    with library.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".dynsym").header
    # st_info is byte 4 of an Elf64_Sym, and the binding is its upper half.
    for info in range(table.sh_offset + 4, table.sh_offset + table.sh_size, table.sh_entsize):
        if image[info] >> 4 == STB_GNU_UNIQUE:
            image[info] = STB_WEAK << 4 | image[info] & 0xF
    library.write_bytes(image)


def copy_licences(library: Path, folder: Path) -> None:
    """Of the conda package that the library is from, and of those that are compiled in."""
    file = str(library.resolve().relative_to(Path(sys.prefix).resolve()))
    for record in Path(sys.prefix).glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if file in package["files"] or package["name"] in COMPILED_IN:
            target = folder / package["name"]
            target.mkdir(parents=True, exist_ok=True)
            (target / "ABOUT").write_text("{name} {version}: {license}\n".format(**package))
            texts = Path(package["extracted_package_dir"], "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, target, dirs_exist_ok=True)
    # USearch and nanobind are compiled in too, but come from pip.
    (folder / "usearch").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(sys.prefix, "include/usearch/LICENSE"), folder / "usearch")
    (folder / "nanobind").mkdir(parents=True, exist_ok=True)
    for text in distribution("nanobind").files or []:
        if text.name == "LICENSE":
            shutil.copy(text.locate(), folder / "nanobind")


def bundle_library(library: Path, folder: Path, patcher: Any) -> tuple[str, Path]:
    name, copy = copy_library(library, folder, patcher)
    if name.startswith("libstdc++"):
        make_private(copy)
    copy_licences(library, folder / "licenses")
    return name, copy


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile("w") as changed:
        print(policy_without_libstdcxx(), file=changed, flush=True)
        policy._POLICY_JSON_MAP[Libc.GLIBC] = Path(changed.name)
        repair.copylib = bundle_library
        sys.exit(main())
