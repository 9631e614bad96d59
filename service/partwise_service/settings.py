"""The service's settings. Each is read from the variable PARTWISE_<NAME>."""

from pathlib import Path
from typing import Literal, Self

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from partwise.errors import OptionError


class Settings(BaseSettings):
    """docs/operations.md says what each one does."""

    model_config = SettingsConfigDict(
        env_prefix="PARTWISE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("partwise", appauthor=False))
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    detect_key: SecretStr | None = None
    label_studio_key: SecretStr | None = None
    model_cache_mb: PositiveInt = 2048
    max_upload_mb: PositiveInt = 8192
    max_requests: PositiveInt = 64
    max_queued_jobs: PositiveInt = 100
    detect_timeout_s: PositiveFloat = 30
    stall_timeout_s: PositiveFloat = 60
    job_timeout_s: PositiveFloat = 6 * 3600
    worker_timeout_s: PositiveFloat = 15
    drain_s: PositiveFloat = 25
    label_studio_url: str | None = Field(default=None, pattern=r"^https?://[^@?#\s]+$")
    label_studio_token: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @model_validator(mode="after")
    def _check(self) -> Self:
        lesser = [key for key in (self.detect_key, self.label_studio_key) if key]
        if lesser and not self.api_key:
            raise ValueError(
                "PARTWISE_DETECT_KEY and PARTWISE_LABEL_STUDIO_KEY restrict nothing without "
                "PARTWISE_API_KEY"
            )
        if len({self.api_key, *lesser}) <= len(lesser):
            raise ValueError(
                "PARTWISE_API_KEY, PARTWISE_DETECT_KEY and PARTWISE_LABEL_STUDIO_KEY must differ"
            )
        self.url  # noqa: B018 (a bad URL is refused now, not at the first query)
        return self

    @property
    def url(self) -> URL:
        """The database's URL, with its driver named. Printing it hides the password."""
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.data_dir.absolute() / "partwise.sqlite"))
        try:
            url = make_url(self.database_url.get_secret_value())
        except (ArgumentError, ValueError):
            url = URL.create("unknown")
        # An @ in the host is the rest of a password, which a connection error would then print.
        if url.get_backend_name() in ("postgresql", "postgres") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
        raise ValueError(
            "PARTWISE_DATABASE_URL must read postgresql://USER:PASSWORD@HOST/NAME (write an @ in "
            "the password as %40) or sqlite:///PATH"
        )

    @property
    def secrets(self) -> list[str]:
        """The texts that must never be logged."""
        given = (self.api_key, self.detect_key, self.label_studio_key, self.label_studio_token)
        keys = [key.get_secret_value() for key in given if key]
        passwords = [self.url.password, *self.url.normalized_query.get("password", ())]
        return [secret for secret in (*keys, *passwords) if secret]


def load_settings() -> Settings:
    """The environment's settings, or an `OptionError` that names the variables at fault."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [
            f"PARTWISE_{str(fault['loc'][0]).upper()}: {fault['msg']}."
            if fault["loc"]
            else f"{fault['ctx']['error']}."
            for fault in error.errors()
        ]
        raise OptionError(" ".join(faults)) from None
