"""Loads the activated model on a thread of its own so that no alert waits for that."""

import logging
import time
from contextlib import suppress
from threading import Event

from pulseward.core.errors import Unavailable, UserError
from pulseward.models.cad.model import SHIPPED, shipped
from pulseward.models.cad.model_folder import ModelFolder
from pulseward.store.database import Database
from pulseward.store.records import activations

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.25
_TRY_EVERY = 5.0


class ActiveModel:
    def __init__(self, database: Database, model_folder: ModelFolder) -> None:
        self._database, self._model_folder = database, model_folder
        self.model, self._wanted, self._next_try = shipped(), SHIPPED, 0.0
        self.problem: str | None = None
        self._look()

    def run(self, stop: Event) -> None:
        while not stop.wait(_LOOK_EVERY):
            with suppress(Unavailable):  # The engine's loop reports the database.
                self._look()

    def _look(self) -> None:
        with self._database.reading() as connection:
            wanted = [SHIPPED, *activations.history(connection)][-1]
        # A model that could not be loaded may yet arrive, as on a shared folder that is mounted late.
        if wanted == self._wanted and not (self.problem and time.monotonic() >= self._next_try):
            return
        self._wanted, self._next_try = wanted, time.monotonic() + _TRY_EVERY
        try:
            self.model, self.problem = self._model_folder.load(wanted), None
            log.info("cad_risk is served by model %s.", self.model.version)
        except UserError as error:
            if (problem := f"{error}. The shipped model serves cad_risk meanwhile") != self.problem:
                log.error("%s.", problem)
            self.model, self.problem = shipped(), problem
