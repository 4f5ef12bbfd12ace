"""Prints docs/api.md, from the public headers and the Python stubs: write_api.py PACKAGE_DIRECTORY

PACKAGE_DIRECTORY is the built package, which has _core.pyi. `./dev api` runs this.
"""

import ast
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINE_WIDTH = 100
INTRODUCTION = """\
# API reference

`./dev api` generates this page from [the public headers](../include/polarloc) and the Python stubs.
[Using polarloc](using.md#from-c) says which type does what, and
[the integration page](integration.md#what-is-stable) what is stable."""
CPP_INTRODUCTION = """\
## C++

Every name is in the namespace `polarloc`, and `polarloc/polarloc.hpp` includes every header."""
PYTHON_INTRODUCTION = """\
## Python

`float32[N, 4]` is a NumPy array with that type and shape."""
CPP_OMISSIONS = [
    r"^#ifdef.*?^#endif\n",
    r"^(#|namespace |}  // namespace)[^\n]*\n",
    r"^ private:\n.*?(?=^};)",
    r"^ */// For the library's own use\.\n[^\n]*\n",
    r"^  (class|struct) \w+;\n",
    r"^  (\w+& operator=|\w+)\(\w+&&\) noexcept;\n|^  ~\w+\(\);\n",
    r"  // NOLINT[^\n]*",
    r"(?<=\n)\n+(?=\n|};)",
]


def format_header(header: Path) -> str:
    text = header.read_text()
    for pattern in CPP_OMISSIONS:
        text = re.sub(pattern, "", text, flags=re.MULTILINE | re.DOTALL)
    return f"### {header.name}\n\n```cpp\n{text.strip()}\n```"


def shorten_types(text: str) -> str:
    def format_array(match: re.Match[str]) -> str:
        return f"{match[1] or 'NDArray'}[{match[2].replace('None', 'N').rstrip(',')}]"

    array = r"Annotated\[NDArray(?:\[numpy\.(\w+)\])?, dict\(shape=\(([^)]*)\)[^)]*\)\]"
    text = re.sub(array, format_array, text)
    return re.sub(r"str \| os\.PathLike|_PathLike", "PathLike", text).replace("_Sequence", "list")


def format_comment(docstring: str | None) -> Iterator[str]:
    for paragraph in (docstring or "").split("\n\n"):
        for line in textwrap.wrap(paragraph, LINE_WIDTH - 6):
            yield f"# {line}"


def format_function(node: ast.FunctionDef) -> Iterator[str]:
    decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
    if any(decorator.endswith(".setter") for decorator in decorators):
        return
    result = shorten_types(ast.unparse(node.returns)) if node.returns else "None"
    yield from format_comment(ast.get_docstring(node))
    if "property" in decorators:
        yield f"{node.name}: {result}"
        return
    if "staticmethod" in decorators:
        yield "@staticmethod"
    signature = f"def {node.name}({shorten_types(ast.unparse(node.args))}) -> {result}"
    # Lines break before a parameter only.
    pieces = re.sub(r", (?=\w+:|\*)", ",\0", signature).replace(" ", "\1").replace("\0", " ")
    for line in textwrap.wrap(
        pieces, LINE_WIDTH - 4, subsequent_indent="    ", break_long_words=False
    ):
        yield line.replace("\1", " ")


def format_class(node: ast.ClassDef) -> Iterator[str]:
    yield from format_comment(ast.get_docstring(node))
    bases = ", ".join(map(ast.unparse, node.bases))
    yield f"class {node.name}({bases}):" if bases else f"class {node.name}:"
    for member, following in zip(node.body, [*node.body[1:], None], strict=True):
        lines: list[str] = []
        if isinstance(member, ast.FunctionDef):
            if not re.fullmatch(r"_[^_].*|__(repr|exit)__", member.name):
                lines += format_function(member)
        elif isinstance(member, ast.Assign | ast.AnnAssign):
            if isinstance(following, ast.Expr):
                lines += format_comment(ast.literal_eval(following.value))
            lines.append(ast.unparse(member))
        if lines and lines[0].startswith("#"):
            yield ""
        yield from (f"    {line}" for line in lines)


def format_module(name: str, source: Path, public_names: list[str]) -> Iterator[str]:
    for node in ast.parse(source.read_text()).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in public_names:
            lines = format_class(node) if isinstance(node, ast.ClassDef) else format_function(node)
            yield "\n".join([f"### {name}.{node.name}", "", "```python", *lines, "```"])


def format_reference(package_directory: Path) -> str:
    headers = sorted(ROOT.glob("include/polarloc/*.hpp"))
    headers.remove(ROOT / "include/polarloc/polarloc.hpp")
    public_names = re.findall(r'"(\w+)",', (package_directory / "__init__.py").read_text())
    sections = [
        INTRODUCTION,
        CPP_INTRODUCTION,
        *map(format_header, headers),
        PYTHON_INTRODUCTION,
        *format_module("polarloc", package_directory / "_core.pyi", public_names),
        *format_module("polarloc.bags", package_directory / "bags.py", ["Bag"]),
    ]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(format_reference(Path(sys.argv[1])))
