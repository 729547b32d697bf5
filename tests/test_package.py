import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import dddk_django


def test_exports_are_exactly_the_documented_names():
    reference = Path("docs/reference.md").read_text()
    for name in dddk_django.__all__:
        assert getattr(dddk_django, name)
        assert f"`{name}`" in reference or f"`@{name}`" in reference
    assert len(dddk_django.__all__) == 34


def test_importing_the_package_and_its_asgi_wrapper_needs_no_settings_or_models():
    script = (
        "import sys, dddk_django.asgi;"
        "from dddk_django import AgentContext, ToolError, tool;"
        "print('dddk_django.models' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("False\n", "")


def test_class_names_are_unique():
    class_counts = Counter(
        node.name
        for path in Path(dddk_django.__file__).parent.rglob("*.py")
        if path.parent.name not in ("migrations", "commands")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in class_counts.items() if count > 1] == []
