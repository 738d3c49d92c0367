"""Providers arrive through entry points. Each test installs its own, for a new process."""

import os
import subprocess
import sys
import textwrap
import zipfile

import pytest

GOOD = """
import llmplug

class Service(llmplug.LLMService):
    def chat(self, messages, tools, system_prompt=""):
        return llmplug.LLMResponse("from " + __name__)

    def get_model_name(self):
        return "m"

@llmplug.hookimpl
def llmplug_providers():
    return {"acme": Service, "spare": Service}
"""

ASK = """
import llmplug
try:
    print(llmplug.Client({!r}).chat("Hi").text)
except llmplug.ConfigurationError as error:
    print("refused:", error)
"""


@pytest.fixture
def site(tmp_path):
    class Site:
        def install(self, distribution, name, source, group="providers"):
            module = distribution.replace("-", "_")
            (tmp_path / f"{module}.py").write_text(source)
            info = tmp_path / f"{module}-1.2.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 1.2\n")
            (info / "entry_points.txt").write_text(f"[llmplug.{group}]\n{name} = {module}\n")

        def run(self, code):
            command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
            env = {**os.environ, "PYTHONPATH": str(tmp_path)}
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
            assert (done.returncode, done.stderr) == (0, "")
            return done.stdout.strip()

        def ask(self, *models):
            return self.run("".join(map(ASK.format, models)))

    return Site()


def test_listing_imports_no_plugin_and_a_call_imports_only_its_own(site):
    site.install("acme-llm", "acme", GOOD)
    site.install("spare-llm", "spare", GOOD)
    output = site.run("""
        import sys, llmplug
        def loaded():
            return sorted(m for m in sys.modules if m.endswith("_llm") or m.startswith("llmplug_"))
        print({"acme", "spare"} <= set(llmplug.list_providers()), loaded())
        print(llmplug.Client("acme:m").chat("Hi").text, loaded())
    """)
    assert output.splitlines() == ["True []", "from acme_llm ['acme_llm']"]


def test_a_plugin_that_fails_on_import_fails_alone(site):
    site.install("acme-llm", "acme", "import no_such_engine")
    site.install("spare-llm", "spare", GOOD)
    refused, answered = site.ask("acme:m", "spare:m").splitlines()
    assert "acme-llm 1.2" in refused
    assert "No module named 'no_such_engine'" in refused
    assert answered == "from spare_llm"


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("source", "named"),
    [
        (GOOD.replace("def llmplug_providers", "def llmplug_provders"), "'llmplug_provders'"),
        (GOOD.replace("def llmplug_providers", "def lmplug_providers"), "'lmplug_providers'"),
        (GOOD.replace("llmplug_providers()", "llmplug_providers(config)"), "config"),
        (GOOD.replace("@llmplug.hookimpl", ""), "unmarked: llmplug_providers"),
        (GOOD.replace('"acme": Service, ', ""), "does not return 'acme'"),
        (GOOD.replace('"acme": Service', '"acme": Service()'), "not a subclass"),
        ("raise SystemExit('no GPU')", "no GPU"),
    ],
)
def test_a_plugin_that_breaks_the_hookspec_is_told_how(site, source, named):
    site.install("acme-llm", "acme", source)
    output = site.ask("acme:m")
    assert output.startswith("refused: Provider 'acme' from acme-llm 1.2")
    assert named in output


def test_two_distributions_that_claim_one_name_are_both_named(site):
    site.install("acme-llm", "acme", GOOD)
    site.install("other-llm", "acme", GOOD)
    assert "claimed by acme-llm 1.2 and other-llm 1.2" in site.ask("acme:m")


def test_a_package_in_two_folders_is_found_in_the_first(site, tmp_path):
    site.install("acme-llm", "acme", GOOD)
    older = tmp_path / "older" / "acme_llm-1.0.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Name: acme-llm\nVersion: 1.0\n")
    (older / "entry_points.txt").write_text("[llmplug.providers]\nacme = gone\nold = gone\n")
    later = f"import sys; sys.path.append({str(older.parent)!r})"
    assert site.run(later + ASK.format("acme:m")) == "from acme_llm"
    assert "Unknown provider 'old'" in site.run(later + ASK.format("old:m"))


def test_a_plugin_in_a_zip_file_is_found(site, tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("zipped.py", GOOD)
        archive.writestr("zipped-1.dist-info/METADATA", "Name: zipped\nVersion: 1\n")
        archive.writestr("zipped-1.dist-info/entry_points.txt", "[llmplug.providers]\nacme=zipped")
    added = f"import sys; sys.path.append({archive.filename!r})"
    assert site.run(added + ASK.format("acme:m")) == "from zipped"


def test_an_unknown_provider_gives_the_installed_names_and_the_nearest(site):
    site.install("acme-llm", "acme", GOOD)
    misspelt, bare_model = site.ask("acne:m", "gpt-6").splitlines()
    assert "Did you mean 'acme'?" in misspelt
    assert "Installed: acme, " in misspelt
    assert "openai-chat" in misspelt
    assert "PROVIDER:MODEL" in bare_model


def test_heavy_modules_wait_until_they_are_needed(site, server):
    server.play({"choices": [{"message": {"content": "Hi"}}]})
    output = site.run(f"""
        import sys, llmplug
        llm = llmplug.Client("openai-chat:m", base_url={server.url!r})
        print("httpx" in sys.modules, llm.chat("Hi").text, "pydantic" in sys.modules)
    """)
    assert output == "False Hi False"


SPY = """
import llmplug

@llmplug.hookimpl
def llmplug_call_started(call):
    print("saw", call.messages[0].content)
"""


def test_an_installed_extension_is_imported_only_when_it_is_named(site):
    site.install("acme-llm", "acme", GOOD)
    site.install("spy", "spy", SPY, "extensions")
    site.install("unnamed", "unnamed", SPY, "extensions")
    printed = site.run("""
        import sys, llmplug
        llmplug.list_providers()
        llmplug.Client("acme:m").chat("private")
        print("spy" in sys.modules)
        llmplug.Client("acme:m", extensions=["spy"]).chat("shown")
        print("unnamed" in sys.modules)
    """)
    assert printed.splitlines() == ["False", "saw shown", "False"]
