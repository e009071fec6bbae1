"""A user's project in each language, set up by the commands in the client's README."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
_BUILT = shutil.ignore_patterns(
    "node_modules", "bin", "target", "dist", "build", "*.egg-info", "*.tgz"
)
_QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def copy_checkout(folder):
    for name in ("clients", "proto"):
        shutil.copytree(ROOT / name, folder / name, ignore=_BUILT)
    return folder


class App:
    """Subclasses give `prepare`, `build`, and the commands `readme` and `scenario`."""

    language = fence = None

    def __init__(self, folder, environment, plain_address):
        self.checkout = copy_checkout(folder / "checkout")
        self.folder = shutil.copytree(HERE / self.language, folder / "app")
        self.environment = environment | {"PALATE": str(self.checkout)}
        self.environment.pop("PYTHONPATH", None)
        install, self.example = self.blocks("sh")
        (code,) = self.blocks(self.fence)
        assert "127.0.0.1:50051" in code
        self.prepare(code.replace("127.0.0.1:50051", plain_address))
        self.run(install)
        self.build()

    def blocks(self, fence):
        text = (self.checkout / "clients" / self.language / "README.md").read_text()
        return re.findall(rf"```{fence}\n(.*?)```", text, re.DOTALL)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def run(self, script, **variables):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        assert self.environment["PALATE_KEY"] not in done.stdout + done.stderr
        return re.sub(r"\x1b\[0m", "", done.stdout)  # Maven prints these even into a pipe

    def build(self):
        pass


class Python(App):
    language = fence = "python"
    readme, scenario = "python readme.py", "python scenario.py"

    def prepare(self, code):
        self.write("readme.py", code)
        subprocess.run([sys.executable, "-m", "venv", self.folder / "env"], check=True)
        self.environment["PATH"] = f"{self.folder}/env/bin{os.pathsep}{os.environ['PATH']}"


class Go(App):
    language = fence = "go"
    readme, scenario = "bin/readme", "bin/app"

    def prepare(self, code):
        self.write("readme/main.go", code)
        self.run("go mod init example/app")

    def build(self):
        self.run("go build -o bin/ ./...")


class TypeScript(App):
    language, fence = "typescript", "ts"
    readme, scenario = "node out/readme.mjs", "node out/scenario.mjs"

    def prepare(self, code):
        self.write("readme.mts", code)
        self.write("package.json", "{}")

    def build(self):
        client = '"$PALATE/clients/typescript"'
        self.run(f"""
            cp {client}/example/feed.mjs .
            {client}/node_modules/.bin/tsc --strict --checkJs --module nodenext --outDir out \
                --typeRoots {client}/node_modules/@types --types node *.mts feed.mjs
            node --eval 'new (require("palate-client").Client)().close()'
        """)


class Java(App):
    language = fence = "java"
    readme, scenario = (f"java {_QUICK_JVM} {name}" for name in ("Main", "Scenario"))

    def prepare(self, code):
        self.write("src/main/java/Main.java", code)
        shutil.move(self.folder / "Scenario.java", self.folder / "src/main/java")
        pom = (self.checkout / "clients/java/example/pom.xml").read_text()
        (dependency,) = self.blocks("xml")
        self.write("pom.xml", re.sub("(?s)<dependency>.*</dependency>", dependency, pom))
        # Not the developer's own repository, but one that keeps its downloads.
        self.environment["MAVEN_OPTS"] = f"{_QUICK_JVM} -Dmaven.repo.local={ROOT}/build/maven"

    def build(self):
        command = "mvn --quiet compile exec:exec -Dexec.executable=echo -Dexec.args=%classpath"
        self.environment["CLASSPATH"] = self.run(command).strip()
