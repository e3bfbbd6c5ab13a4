"""Small builders of config repos."""

import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(relative):
    """A path among the real inputs, which are not in the project. Skips the test without them."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real inputs are not beside this checkout")
    return SHARED_DATA / relative


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def as_bytes(content):
    """Bytes as they are, text dedented, a dict as YAML, and a list as several documents."""
    if isinstance(content, dict | list):
        documents = content if isinstance(content, list) else [content]
        return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False).encode()
    return content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()


def write_files(root, files):
    """A content of None deletes the file."""
    for name, content in files.items():
        path = Path(root) / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(as_bytes(content))
    return Path(root)


def kustomization(*resources, **fields):
    header = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return {**header, "resources": list(resources), **fields}


def git(root, *arguments):
    done = subprocess.run(["git", "-C", str(root), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(root, files, message="Change the config"):
    write_files(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)
    return git(root, "rev-parse", "HEAD")


def git_repo(root, files):
    Path(root).mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q", "-b", "main")
    git(root, "config", "user.name", "Test")
    git(root, "config", "user.email", "test@example.com")
    commit(root, files, "Add the config")
    return Path(root)
