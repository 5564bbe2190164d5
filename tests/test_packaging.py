import ast
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.build import build_wheel
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported_distributions():
    modules = set()
    for path in (ROOT / "structgen").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    # `_typeshed` is the standard library's too, though only a type checker has it.
    at_hand = {*sys.stdlib_module_names, "_typeshed", "structgen"}
    outside = {name.partition(".")[0] for name in modules} - at_hand
    providers = packages_distributions()
    return {canonicalize_name(providers.get(name, [name])[0]) for name in outside}


def test_the_declared_dependencies_are_those_that_the_code_imports():
    optional = names(line for extra in EXTRAS.keys() - {"dev"} for line in EXTRAS[extra])
    assert imported_distributions() - optional == names(PROJECT["dependencies"])


def test_the_lock_pins_every_requirement_to_a_version_that_it_allows():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    declared = [*PROJECT["dependencies"], *(line for extra in EXTRAS.values() for line in extra)]
    for wanted in map(Requirement, declared):
        specifiers = [pin.specifier for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert specifiers, f"{wanted.name} is not pinned: run `make lock`"
        assert all(str(pinned).removeprefix("==") in wanted.specifier for pinned in specifiers)


def test_the_wheel_holds_the_package_with_its_schemas_and_grammars(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    code = {str(path) for path in Path("structgen").rglob("*.*") if "__pycache__" not in path.parts}
    data = {
        f"structgen/{path}" for name in ("schemas", "grammars") for path in Path(name).iterdir()
    }
    assert shipped == code | data
