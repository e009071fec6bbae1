"""No container runs here, so this holds deploy/'s files to each other and to the settings."""

import subprocess
from pathlib import Path

import yaml

from palate.config import load_settings

DEPLOY = Path(__file__).parent.parent / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def test_the_settings_name_what_compose_provides():
    settings = load_settings(DEPLOY / "settings")
    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INSIDE://{settings.cluster.kafka}" in listeners
    for name in ("replica-1", "replica-2", "trainer"):
        mounts = {volume.split(":")[1] for volume in SERVICES[name]["volumes"] if ":" in volume}
        assert {settings.cluster.shared, str(Path(settings.server.keys_file).parent)} <= mounts


def test_only_the_trainer_has_a_schedule(tmp_path):
    *shell, script = SERVICES["trainer"]["command"]
    script = script.partition("exec ")[0].replace("/data/", "./").replace("/etc/palate", '"$0"')
    subprocess.run([*shell, script, DEPLOY / "settings"], check=True, cwd=tmp_path)
    assert load_settings(tmp_path).upkeep.train_hours == 24
    assert load_settings(DEPLOY / "settings").upkeep.train_hours == 0


def test_nothing_is_published_beyond_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
