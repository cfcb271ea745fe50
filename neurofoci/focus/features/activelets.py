"""Activelets: wavelets shaped so that a BOLD response needs few of them (Khalidov et al. 2011).

They are exponential-spline wavelets built on the linearised balloon model.
"""

import numpy as np

from neurofoci.focus.timecourses.haemodynamics import BALLOON_POLES, BALLOON_ZERO
from neurofoci.imaging.grid import Array

PENALTY = 1.0
_MAX_ITERATIONS = 5000
_RELAXATION = 1.8  # ADMM converges sooner with steps that overshoot
_ALIASES = np.arange(-40, 41)  # further ones add nothing to a spline's power


def count_scales(tr_s: float) -> int:
    """Three as in the thesis, and more where a short TR needs them to span 8 s."""
    return max(3, int(np.ceil(np.log2(8 / tr_s))))


def activelet_spectra(n_volumes: int, tr_s: float, n_scales: int) -> tuple[Array, Array]:
    """The discrete Fourier transforms of the wavelets, a row per scale, and of the low-pass."""
    w = 2 * np.pi * np.arange(n_volumes) / n_volumes
    poles, zero = BALLOON_POLES * tr_s, BALLOON_ZERO * tr_s

    def refinement(scale: int, w: Array) -> Array:
        return (1 + np.exp(2**scale * (poles - 1j * w[:, None]))).prod(axis=1)

    def gram(scale: int, w: Array) -> Array:
        if scale:
            halves = (w, w + np.pi / 2 ** (scale - 1))
            finer = [abs(refinement(scale - 1, v)) ** 2 * gram(scale - 1, v) for v in halves]
            return np.mean(finer, axis=0)
        wrapped = (w + np.pi) % (2 * np.pi) - np.pi
        aliases = 1j * np.add.outer(wrapped, 2 * np.pi * _ALIASES)
        spline = (aliases - zero) / np.prod([aliases - pole for pole in poles], axis=0)
        differences = (1 - np.exp(poles - 1j * w[:, None])).prod(axis=1)
        return abs(differences) ** 2 * (abs(spline) ** 2).sum(axis=1)

    def low_pass(scale: int, w: Array) -> Array:
        return refinement(scale, w) * np.sqrt(gram(scale, w) / gram(scale + 1, w))

    wavelets = []
    coarse = np.ones(n_volumes, complex)
    for scale in range(n_scales):
        high_pass = -np.exp(-1j * 2**scale * w) * low_pass(scale, w + np.pi / 2**scale).conj()
        wavelets.append(high_pass * coarse)
        coarse = coarse * low_pass(scale, w)
    return np.array(wavelets), coarse


def activelet_atoms(n_volumes: int, tr_s: float, n_scales: int) -> Array:
    """One unit-norm waveform per scale; the dictionary is all their circular shifts."""
    atoms = np.fft.ifft(activelet_spectra(n_volumes, tr_s, n_scales)[0]).real
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


def activelet_coefficients(
    courses: Array, tr_s: float, penalty: float = PENALTY, tolerance: float = 5e-3
) -> Array:
    """The lasso solution of the thesis's eq. 6.5 for each column: shape (n_atoms, n_courses).

    The dictionary is circulant, so ADMM solves all courses together with a few FFTs a step.
    """
    n_volumes, n_courses = courses.shape
    atoms = np.fft.rfft(activelet_atoms(n_volumes, tr_s, count_scales(tr_s)))
    target = np.fft.rfft(courses.T)
    atoms = atoms.astype(target.dtype)
    correction = atoms.conj() / (1 + (abs(atoms) ** 2).sum(axis=0))
    sparse = dual = np.zeros((n_courses, len(atoms), n_volumes), courses.dtype)
    for _ in range(_MAX_ITERATIONS):
        error = target - (np.fft.rfft(sparse - dual) * atoms).sum(axis=1)
        step = np.fft.irfft(error[:, None] * correction, n_volumes) - dual
        moved = sparse + _RELAXATION * step + dual
        change = np.abs(moved - sparse - dual).max()
        dual = np.clip(moved, -penalty, penalty)
        sparse = moved - dual
        if change < tolerance:
            break
    return sparse.reshape(n_courses, -1).T
