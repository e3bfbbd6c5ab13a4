import os
import sys
from pathlib import Path

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.rigs.cluster_fixtures", "tests.rigs.forge_fixtures"]

ROOT = Path(__file__).resolve().parent.parent
os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), str(ROOT / ".tools/bin"), os.environ["PATH"]]
)

# No test may reach the developer's own clusters, forge or git settings.
os.environ.update(KUBECONFIG=os.devnull, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
for name in list(os.environ):
    if name.startswith(("GITHUB_", "GH_", "GITEA_", "EVENKEEL_", "KUBERNETES_")):
        del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
