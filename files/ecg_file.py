"""ECG recordings as files: WFDB records, and EDF or EDF+."""

import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pulseward.core.clock import EARLIEST, LATEST, SECOND
from pulseward.core.columns import Floats
from pulseward.core.errors import UserError, quoted
from pulseward.core.readings import check_patient_id
from pulseward.core.rhythm import HIGHEST_HZ, LOWEST_HZ, Segment
from pulseward.files.table_file import listed
from pulseward.files.time_column import time_zone

UNDATED = 1_735_689_600_000
"""2025-01-01T00:00Z, where a record starts if it does not say when it did."""

_MILLIVOLTS = {"mv": 1.0, "uv": 1e-3, "µv": 1e-3, "μv": 1e-3, "nv": 1e-6, "v": 1e3, "": 1.0}
_ECG = re.compile(r"e[ck]g|^(lead[ _-]?)?(m?l?i{1,3}|av[rlf]|v[1-9]?r?|m[cl]*[1-6]?|mv[1-6]|c[cms][1-6]|d[1-3])$", re.I)
_UNNAMED = re.compile(r"(record .*, )?(sig(nal)?|ch(an(nel)?)?|lead)?[ _-]?\d*", re.I)


class _Lead(NamedTuple):
    hz: float
    unit: str
    start: datetime | None
    stretches: list[tuple[float, Floats]]
    """Seconds since the start, and the samples from then on."""


def is_ecg_file(path: Path) -> bool:
    return path.suffix.lower() in (".hea", ".edf")


def read_ecg(
    path: Path, patient: str | None = None, lead: str | None = None, timezone: str | None = None
) -> list[Segment]:
    """One lead, as a segment for each stretch that was recorded without a break.

    Neither format gives a time zone, so the start is taken for UTC unless `timezone` names another.
    """
    patient = re.sub("[^A-Za-z0-9_-]", "_", path.stem)[:64] if patient is None else check_patient_id(patient)
    zone = time_zone(timezone) if timezone else UTC
    try:
        hz, unit, start, stretches = _read(path, lead)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    ts = round(start.replace(tzinfo=zone).timestamp() * SECOND) if start else UNDATED
    # Archives hide who a patient is by moving the date, often by a century.
    ts = ts if EARLIEST <= ts < LATEST else UNDATED
    scale = _MILLIVOLTS[unit.lower()]
    return [
        Segment(patient, ts + round(onset * SECOND), hz, (samples * scale).astype(np.float32))
        for onset, samples in stretches
    ]


def _read(path: Path, name: str | None) -> _Lead:
    if not is_ecg_file(path):
        raise UserError("is not an ECG record; give a WFDB header (.hea) or an EDF file (.edf)")
    try:
        if not path.stat().st_size:
            raise UserError("is empty; copy or export the record again")
        lead = _read_edf(path, name) if path.suffix.lower() == ".edf" else _read_wfdb(path, name)
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror or error}); check the path") from None
    # Neither library has an error of its own for a file that it cannot make sense of.
    except Exception as error:
        raise UserError(f"is damaged or cut short ({quoted(str(error), 120)}); copy or export it again") from None
    if not LOWEST_HZ <= lead.hz <= HIGHEST_HZ:
        raise UserError(f"is sampled at {lead.hz:g} Hz; export it at {LOWEST_HZ} to {HIGHEST_HZ:,} Hz")
    if lead.unit.lower() not in _MILLIVOLTS:
        raise UserError(f"has its samples in {quoted(lead.unit)}; export them in mV, µV or V, or name another --lead")
    return lead


def _choose(names: list[str], units: list[str], wanted: str | None) -> int:
    if not names:
        raise UserError("has no signals; give a record that holds the waveform")
    if wanted is not None:
        if matches := [place for place, name in enumerate(names) if name.lower() == wanted.lower()]:
            return matches[0]
        raise UserError(f"has no lead {quoted(wanted)}; its signals are {listed(names)}")
    named = [place for place, name in enumerate(names) if _ECG.search(name)]
    unnamed = [place for place, name in enumerate(names) if _UNNAMED.fullmatch(name)]
    if leads := [place for place in named + unnamed if units[place].lower() in _MILLIVOLTS] or named:
        return leads[0]
    raise UserError(f"has no ECG lead (its signals are {listed(names)}); if one of them is, name it with --lead")


def _read_wfdb(path: Path, name: str | None) -> _Lead:
    import wfdb

    with _record_name(path) as record_name:
        try:
            header = wfdb.rdheader(record_name, rd_segments=True)
            # A record in several parts describes its signals in the first that it has.
            layout = next(filter(None, header.segments)) if isinstance(header, wfdb.MultiRecord) else header
            place = _choose([(each or "").strip() for each in layout.sig_name or []], layout.units, name)
            if header.sig_len == 0:
                raise UserError("has no samples; give a record that holds the waveform")
            record = wfdb.read_record(record_name, layout="expanded", channels=[place], resolution=32)
        except FileNotFoundError as error:
            missing = Path(error.filename or str(error)).name
            raise UserError(f"needs the file {quoted(missing)}, which is missing; put it beside the header") from None
    start = header.base_datetime if header.base_date else None
    hz = float(header.fs * record.signals.samples_per_frame[0])
    return _Lead(hz, record.metadata.signals[0].units, start, [(0, record.signals.values[0])])


@contextmanager
def _record_name(path: Path) -> Iterator[str]:
    """What wfdb opens: a path without its suffix, and an absolute one, which it cannot take for a URL."""
    path = path.absolute()
    if path.with_suffix(".hea").exists():
        yield str(path.with_suffix(""))
        return
    # Recorders' memory cards spell names in capitals, which wfdb does not look for.
    with tempfile.TemporaryDirectory() as folder:
        spellings = {
            name: file
            for file in path.parent.iterdir()
            for name in (file.name.lower(), file.stem + file.suffix.lower(), file.name)
        }
        for name, file in spellings.items():
            Path(folder, name).symlink_to(file)
        yield str(Path(folder, path.stem))


def _read_edf(path: Path, name: str | None) -> _Lead:
    import edfio

    with path.open("rb") as file:
        header = file.read(256)
    with warnings.catch_warnings():
        # What edfio warns of is either checked here or harmless.
        warnings.simplefilter("ignore")
        edf = edfio.read_edf(path, header_encoding="latin-1")
        # A recorder that was not stopped leaves -1.
        if edf.num_data_records < (promised := int(header[236:244])):
            raise UserError(f"is cut short, at {edf.num_data_records} of {promised} data records; copy it again")
        if not edf.num_data_records:
            raise UserError("has no samples; give a record that holds the waveform")
        units = [signal.physical_dimension.replace("Â", "").strip() for signal in edf.signals]  # µ in UTF-8
        place = _choose([label.strip() for label in edf.labels], units, name)
        signal = edf.signals[place]
        if signal.digital_min == signal.digital_max or signal.physical_min == signal.physical_max:
            raise UserError(f"gives no scale for the lead {quoted(signal.label)}; export it again")
        valid = (signal.digital_min <= signal.digital) & (signal.digital <= signal.digital_max)
        samples = np.where(valid, signal.data, np.nan)
        try:
            start = datetime.combine(edf.startdate, edf.starttime)
        except ValueError:
            start = None
    if not edf.reserved.startswith("EDF+D"):
        return _Lead(signal.sampling_frequency, units[place], start, [(0, samples)])
    onsets = _onsets(path, edf.num_data_records)
    slack = (np.diff(onsets) - edf.data_record_duration) * signal.sampling_frequency
    if (slack < -0.5).any():
        raise UserError("has data records that overlap or are out of order; export it again")
    breaks = np.flatnonzero(slack > 0.5) + 1
    parts = np.split(samples, breaks * signal.samples_per_data_record)
    stretches = list(zip((onsets[[0, *breaks]] - onsets[0]).tolist(), parts, strict=True))
    return _Lead(signal.sampling_frequency, units[place], start, stretches)


def _onsets(path: Path, records: int) -> Floats:
    """When each data record began, in seconds, which edfio does not tell (Kemp and Olivan 2003, section 2.2.4)."""
    with path.open("rb") as file:
        count = int(file.read(256)[252:])
        signals = file.read(256 * count)
        labels = [signals[16 * place :][:16].strip() for place in range(count)]
        sizes = [2 * int(signals[216 * count + 8 * place :][:8]) for place in range(count)]
        notes = sum(sizes[: labels.index(b"EDF Annotations")])
        return np.array([float(file.read(sum(sizes))[notes:].partition(b"\x14")[0]) for _ in range(records)])
