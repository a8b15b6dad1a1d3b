"""The service's settings, read from PULSEWARD_* environment variables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FilePath, HttpUrl, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pulseward.core.broker_address import BrokerAddress
from pulseward.core.errors import UserError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PULSEWARD_", env_ignore_empty=True, allow_inf_nan=False)

    data_dir: Path = Path("pulseward-data")
    database_url: SecretStr | None = None
    mqtt_url: SecretStr = SecretStr("mqtt://127.0.0.1:1883")
    mqtt_client_id: str = "pulseward"
    mqtt_admin_url: SecretStr | None = None
    mqtt_publish_url: SecretStr | None = None
    amqp_url: SecretStr | None = None
    shards: int = Field(default=8, ge=1, le=1024)
    max_patients: int = Field(default=200_000, ge=1)
    worker_name: str | None = None
    influx_url: HttpUrl | None = None
    influx_bucket: str = Field(default="pulseward", pattern=r"^[\w./ -]+$")
    influx_token: SecretStr | None = None
    http_host: str = "127.0.0.1"
    http_port: int = Field(default=8000, ge=0, le=65535)
    forecast_model: Path | None = None
    online_learning: bool = True
    public_url: HttpUrl | None = None
    allowed_origins: Annotated[tuple[str, ...], NoDecode] = ()
    heartbeat_url: SecretStr | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    keep_events_days: float = Field(default=90, ge=1, le=36_500)
    keep_alerts_days: float | None = Field(default=None, ge=1, le=36_500)
    keep_series_days: float | None = Field(default=None, ge=1, le=36_500)
    keep_ecg_hours: float = Field(default=24, ge=1, le=876_000)
    keep_audit_days: float | None = Field(default=None, ge=1, le=36_500)

    @field_validator("mqtt_url", "mqtt_admin_url", "mqtt_publish_url")
    @classmethod
    def _is_broker_address(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            if url is not None:
                BrokerAddress.parse(url.get_secret_value())
        except UserError as error:
            raise ValueError(error) from None
        return url

    @field_validator("heartbeat_url")
    @classmethod
    def _is_web_address(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            return url and SecretStr(str(HttpUrl(url.get_secret_value())))
        except ValidationError:
            raise ValueError("give an http or https URL") from None

    @field_validator("allowed_origins", mode="before")
    @classmethod
    def _are_origins(cls, given: str | tuple[str, ...]) -> tuple[str, ...]:
        """As a browser spells them, since they are compared letter by letter."""
        origins = given.replace(",", " ").split() if isinstance(given, str) else given
        if not all(re.fullmatch(r"(?i)https?://[^/*@?#]+/?", origin) for origin in origins):
            raise ValueError("give origins such as https://charts.example.org, with commas between and no path or *")
        return tuple(str(HttpUrl(origin)).rstrip("/") for origin in origins)

    @field_validator("influx_url")
    @classmethod
    def _holds_no_login(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and url.username:
            raise ValueError("leave the login out of the URL, and set PULSEWARD_INFLUX_TOKEN to user:password")
        return url

    @field_validator("tls_key")
    @classmethod
    def _comes_with_certificate(cls, key: Path | None, checked: ValidationInfo) -> Path | None:
        if key and not checked.data.get("tls_certificate"):
            raise ValueError("it needs PULSEWARD_TLS_CERTIFICATE too")
        return key

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            name, problem = str(first["loc"][0]).upper(), first["msg"].removeprefix("Value error, ")
            raise UserError(f"PULSEWARD_{name} is wrong: {problem}") from None

    @classmethod
    def unknown_variables(cls) -> list[str]:
        known = {f"PULSEWARD_{name.upper()}" for name in cls.model_fields}
        ours = (name for name in os.environ if re.match("PULSEWARD_(?!TEST_)", name.upper()))
        return [name for name in ours if name.upper() not in known]

    @classmethod
    def only(cls, given: Mapping[str, object]) -> Self:
        """These settings and the defaults, whatever the environment says."""
        arguments: dict[str, Any] = {"_env_prefix": "a prefix that no variable has ", **given}
        return cls(**arguments)

    @property
    def broker(self) -> BrokerAddress:
        return BrokerAddress.parse(self.mqtt_url.get_secret_value())

    @property
    def broker_for_admin(self) -> BrokerAddress | None:
        return (
            self._beside_the_service(self.mqtt_admin_url, "PULSEWARD_MQTT_ADMIN_URL") if self.mqtt_admin_url else None
        )

    @property
    def broker_for_publishing(self) -> BrokerAddress:
        return self._beside_the_service(
            self.mqtt_publish_url or self.mqtt_url, "PULSEWARD_MQTT_PUBLISH_URL or --mqtt-url"
        )

    def _beside_the_service(self, url: SecretStr, setting: str) -> BrokerAddress:
        """A secured broker gives each login one session, and a second client would wipe the first one's queue."""
        address = BrokerAddress.parse(url.get_secret_value())
        if address.user and address.user == self.broker.user:
            raise UserError(
                "the login in PULSEWARD_MQTT_URL is the service's, and using it twice can discard readings that wait "
                f"at the broker; give another in {setting}"
            )
        return address
