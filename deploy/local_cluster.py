"""A real RabbitMQ and PostgreSQL on loopback, from conda-forge through micromamba, for the cluster's tests."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock
from local_servers import HERE, Server, ServerMissing, free_port

INSTALLED = Path(tempfile.gettempdir()) / f"pulseward-cluster-{os.getuid()}"
"""Not in the checkout: PostgreSQL will not run as root, and its stand-in may not be let into root's folders."""
PACKAGES = ["rabbitmq-server=4.2", "postgresql"]


def programs() -> Path:
    with FileLock(f"{INSTALLED}.lock"):
        if not (INSTALLED / "bin/rabbitmq-server").exists():
            if shutil.which("micromamba") is None:
                raise ServerMissing("the cluster's servers come from conda-forge; put micromamba on PATH")
            subprocess.run(["micromamba", "create", "-qy", "-p", INSTALLED, "-c", "conda-forge", *PACKAGES], check=True)
    return INSTALLED / "bin"


class RabbitMQ(Server):
    """`url` is for MQTT."""

    scheme = "mqtt"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.amqp_port, self._node_port, self._mapper_port = free_port(), free_port(), free_port()

    @property
    def amqp_url(self) -> str:
        return f"amqp://guest:guest@127.0.0.1:{self.amqp_port}"

    def command(self) -> list[str]:
        listeners = f"listeners.tcp.1 = 127.0.0.1:{self.amqp_port}\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
        local = (
            "distribution.listener.interface = 127.0.0.1\nanonymous_login_user = guest\nanonymous_login_pass = guest\n"
        )
        shipped = (HERE / "rabbitmq/rabbitmq.conf").read_text().replace("anonymous_login_user = none", "")
        (self.folder / "rabbitmq.conf").write_text(shipped + listeners + local)
        shutil.copy(HERE / "rabbitmq/enabled_plugins", self.folder)
        # Erlang's port mapper is started here, in the same process group, or it would outlive the broker.
        return [*self._environment(), "sh", "-c", "epmd & sleep 0.2; exec rabbitmq-server"]

    def _environment(self) -> list[str]:
        settings = {
            "HOME": self.folder,
            "PATH": f"{programs()}:{os.environ['PATH']}",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": self._mapper_port,
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": self._node_port,
            "RABBITMQ_CONFIG_FILE": self.folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "enabled_plugins",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOGS": "-",
        }
        return ["env", *(f"{name}={value}" for name, value in settings.items())]

    def control(self, *arguments: str) -> None:
        subprocess.run([*self._environment(), "rabbitmqctl", *arguments], check=True, capture_output=True)

    def stop(self) -> None:
        """Without warning, as a crash would."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class PostgreSQL(Server):
    def __init__(self) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="pulseward-postgres-")))
        self._as_user = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
        if self._as_user:
            shutil.chown(self.folder, "nobody")

    def create(self, name: str) -> str:
        """A new database; returns its URL."""
        command = [str(programs() / "createdb"), "-h", "127.0.0.1", "-p", str(self.port), "-U", "pulseward", name]
        subprocess.run(command, check=True)
        return f"postgresql://pulseward@127.0.0.1:{self.port}/{name}"

    def command(self) -> list[str]:
        if not (self.folder / "data").exists():
            create = [str(programs() / "initdb"), "-U", "pulseward", "-A", "trust", "-E", "UTF8", "--no-sync", "data"]
            subprocess.run([*self._as_user, *create], cwd=self.folder, check=True, capture_output=True)
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300"]
        return [*self._as_user, str(programs() / "postgres"), *options]

    def start(self) -> None:
        super().start()
        while (
            subprocess.run([programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]).returncode == 1
        ):
            pass

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        shutil.rmtree(self.folder)
