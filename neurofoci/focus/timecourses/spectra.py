"""Time courses in the frequency domain. Time runs down the first axis throughout."""

import numpy as np

from neurofoci.imaging.grid import Array


def standardise(courses: Array) -> Array:
    """Zero mean and unit variance; a constant course becomes all zeros."""
    centred = courses - courses.mean(axis=0)
    return centred / np.maximum(centred.std(axis=0), 1e-30)


def cosines(times: Array, n_volumes: int, n_cosines: int) -> Array:
    """The first columns of the orthonormal cosine basis, at `times` counted in volumes."""
    basis = np.cos(np.pi * np.outer(times + 0.5, np.arange(n_cosines)) / n_volumes)
    basis[:, 0] /= np.sqrt(2)
    return basis * np.sqrt(2 / n_volumes)


def drift_basis(n_volumes: int, tr_s: float, cutoff_s: float) -> Array:
    """Orthonormal columns: a constant, a line, and the cosines slower than `cutoff_s`."""
    volumes = np.arange(n_volumes)
    n_cosines = min(int(2 * n_volumes * tr_s / cutoff_s), n_volumes // 4) + 1
    return np.linalg.qr(np.column_stack([cosines(volumes, n_volumes, n_cosines), volumes]))[0]


def resample_courses(courses: Array, tr_s: float, new_tr_s: float) -> Array:
    """The courses as a scanner with another TR would sample them, aliasing included."""
    if np.isclose(tr_s, new_tr_s):
        return courses
    n_volumes = len(courses)
    coefficients = cosines(np.arange(n_volumes), n_volumes, n_volumes).T @ courses
    times = np.arange(0, n_volumes - 1 + 1e-6, new_tr_s / tr_s)
    return cosines(times, n_volumes, n_volumes) @ coefficients


def power_spectra(courses: Array, tr_s: float) -> tuple[Array, Array]:
    """Frequencies above 0 in Hz, and each one's share of a course's variance."""
    power = np.abs(np.fft.rfft(courses, axis=0)[1:]) ** 2
    return np.fft.rfftfreq(len(courses), tr_s)[1:], power / np.maximum(power.sum(axis=0), 1e-30)


def autocorrelation(courses: Array) -> Array:
    """The autocorrelation of standardised columns, at every lag from 0."""
    power = np.abs(np.fft.rfft(courses, 2 * len(courses), axis=0)) ** 2
    return np.fft.irfft(power, axis=0)[: len(courses)] / len(courses)
