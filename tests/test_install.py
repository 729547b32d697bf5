"""Install the built wheel in a minimal project, and in one that follows the README."""

import asyncio
import html
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qsl
from uuid import uuid4

import aiohttp
import pytest

from benchmarks.harness.processes import run_server
from tests.llm.endpoint import FakeEndpoint, build_call_chunk, build_chat_stream
from tests.services import find_free_port

pytestmark = pytest.mark.xdist_group("install")  # An explicit group is scheduled early.
ROOT = Path(__file__).parent.parent
BUILD_FILES = ["pyproject.toml", "requirements.txt", "README.md"]
OPTIONAL_MODULES = {
    *("PIL", "Stemmer", "anthropic", "bs4", "junitparser", "lxml", "markdownify", "mcp", "numpy"),
    *("opentelemetry", "pillow_heif", "pypdf", "semantic_text_splitter", "tabulate", "tqdm"),
    *("yaml", "dddk_django.evaluation", "dddk_django.mcp"),
}

SETTINGS = """
INSTALLED_APPS = [*INSTALLED_APPS, "dddk_django"]
DDDK = {
    "LLM": {"default": {"MODEL": "any", "BASE_URL": "%s"}},
    "AGENTS": {"support": "mysite.agents.support"},
}
"""
URLS = """
import sys

from django.http import HttpResponse, JsonResponse
from django.template import engines
from django.urls import include

def render_home(request):
    return HttpResponse(engines["django"].from_string("{% load dddk %}{% dddk_widget %}").render())

def list_modules(request):
    return JsonResponse(list(sys.modules), safe=False)

urlpatterns += [path("", render_home), path("any/prefix/", include("dddk_django.urls"))]
urlpatterns += [path("modules/", list_modules)]
"""
AGENTS = """
import dddk_django

@dddk_django.tool
def get_package_path() -> str:
    return dddk_django.__file__

support = dddk_django.TaskAgent(system_prompt="Help.", tools=[get_package_path])
"""
INSTRUCTIONS = (ROOT / "README.md").read_text().partition("## Install")[2]
FILE_BLOCK_PATTERN = re.compile(r"```(?:python|django)\n(\{?# (\S+).*?)```", re.DOTALL)
SERVER_ARGUMENTS = {
    "runserver": "{project}/manage.py runserver --noreload {port}",
    "gunicorn": "-m gunicorn --chdir {project} --bind 127.0.0.1:{port} mysite.wsgi",
}


def run_python(*arguments, cwd, env=None):
    result = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def install_wheel(tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        ROOT / "dddk_django", source / "dddk_django", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, source)
    run_python("-m", "pip", "wheel", "--no-deps", ".", cwd=source)
    run_python(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "-t",
        target,
        *source.glob("*.whl"),
        cwd=source,
    )
    return target


def list_files(package):
    paths = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in paths}


def run_shell_block(block, cwd, env):
    """Run the commands of a README block, except those that install the package or serve it."""
    commands = [line for line in block.splitlines() if not re.search("^pip |runserver", line)]
    result = subprocess.run(
        ["sh", "-ec", "\n".join(commands)], cwd=cwd, env=env, capture_output=True
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def env(installed):
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(installed),
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory, env):
    project = tmp_path_factory.mktemp("project") / "mysite"
    create_commands, seed_commands = re.findall(r"```sh\n(.*?)```", INSTRUCTIONS, re.DOTALL)[:2]
    run_shell_block(create_commands, project.parent, env)
    for text, relative_path in FILE_BLOCK_PATTERN.findall(INSTRUCTIONS):
        with (project / relative_path).open("a") as file:
            file.write(text)
    run_shell_block(seed_commands, project, env)
    return project


@asynccontextmanager
async def open_widget(project, env, server, url_prefix):
    """Serve `project`, open its widget, and yield the HTTP client and `send_message`."""
    port = find_free_port()
    site_url = f"http://127.0.0.1:{port}"
    arguments = [
        part.format(project=project, port=port) for part in SERVER_ARGUMENTS[server].split()
    ]

    async def send_message(text, expected_html):
        """Send `text`, and return the frames up to the one that has `expected_html`."""
        body["frames"] = [json.dumps({"type": "say", "id": uuid4().hex, "text": text})]
        received = ""
        async with asyncio.timeout(60):
            while expected_html not in received:
                reply = await (await browser.post(f"{url_prefix}frames/", json=body)).json()
                assert "close" not in reply
                received += "".join(reply["messages"])
                cursor = reply.get("cursor", body.get("cursor"))
                body.update(cursor=cursor, job=reply.get("job"), frames=[])
                await asyncio.sleep(0.05)
        return received

    with run_server([sys.executable, *arguments], port, env):
        cookie_jar = aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(
            site_url, cookie_jar=cookie_jar, headers={"Origin": site_url}, raise_for_status=True
        ) as browser:
            page = await (await browser.get("/")).text()
            await browser.get(re.findall('<script.*? src="(.*?)"', page)[0])
            form = dict(parse_qsl(html.unescape(re.findall('data-form="(.*?)"', page)[0])))
            panel = await (await browser.post(f"{url_prefix}open/", data=form)).text()
            assert 'data-transport="http"' in panel
            body = {"ticket": form["ticket"]}
            yield browser, send_message


def test_the_wheel_has_every_file(installed):
    assert list_files(installed / "dddk_django") == list_files(ROOT / "dddk_django")
    assert (installed / "dddk_django" / "py.typed").is_file()


async def test_a_minimal_project_works_and_imports_no_optional_module(tmp_path, installed, env):
    project = tmp_path / "mysite"
    run_python("-m", "django", "startproject", "mysite", cwd=tmp_path, env=env)
    with FakeEndpoint() as endpoint:
        endpoint.queue_responses(
            build_chat_stream(build_call_chunk(0, "a", "get_package_path", "{}")),
            build_chat_stream("**Hi**"),
        )
        additions = {"settings": SETTINGS % endpoint.url, "urls": URLS, "agents": AGENTS}
        for name, text in additions.items():
            with (project / "mysite" / f"{name}.py").open("a") as file:
                file.write(text)
        run_python("manage.py", "check", "--fail-level=WARNING", cwd=project, env=env)
        run_python("manage.py", "migrate", cwd=project, env=env)
        async with open_widget(project, env, "runserver", "/any/prefix/") as (browser, send):
            await send("Hello", "<strong>Hi</strong>")
            imported_modules = set(await (await browser.get("/modules/")).json())
    assert "dddk_django.runs.loop" in imported_modules
    assert imported_modules & OPTIONAL_MODULES == set()
    knowledge_modules = {name for name in imported_modules if "dddk_django.knowledge." in name}
    assert knowledge_modules == {"dddk_django.knowledge.setup"}  # It only reads the setting.
    assert endpoint.requests[-1].body["messages"][-1]["content"].startswith(str(installed))


@pytest.mark.parametrize("server", SERVER_ARGUMENTS)
async def test_the_readme_project_cites_a_page_and_shows_a_product(project, env, server):
    surface = json.dumps({"surface": {"root": {"kind": "OptionGroup", "options": [{"sku": "m1"}]}}})
    with FakeEndpoint() as endpoint:
        endpoint.queue_responses(
            build_chat_stream("**Yes** [1]."),
            build_chat_stream(build_call_chunk(0, "a", "search_products", '{"keyword": "mug"}')),
            build_chat_stream(build_call_chunk(0, "b", "present_surface", surface)),
        )
        # The working directory of `runserver` is not `project`.
        server_env = env | {"OPENAI_API_KEY": "test", "OPENAI_BASE_URL": endpoint.url}
        async with open_widget(project, server_env, server, "/dddk/") as (_, send):
            answer = await send("Can I return an item?", "Returns")
            card = await send("Show me a mug", "$18.00")
    assert "<strong>Yes</strong>" in answer
    assert "<strong>Stoneware mug</strong>" in card
    assert "within 30 days" in json.dumps(endpoint.requests[0].body["messages"])
    assert "Stoneware mug" in json.dumps(endpoint.requests[-1].body["messages"][-1])
