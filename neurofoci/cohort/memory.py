"""The memory that the analysis of a people × voxels matrix needs, in MB.

The constants give a little more than the peaks that `benchmarks.regions.scale` measures.
"""

_LIBRARIES_MB = 290
_MAPS_MB_PER_VOXEL = 4.3e-4  # an image being read, or the maps being drawn, each as a whole volume
_REPORT_MB = 40  # of even the smallest study
_LEARNING_MB_PER_VOXEL = 0.6e-4
_THREAD_MB, _THREAD_MB_PER_VOXEL = 25, 1e-4
_MB_PER_PERSON = 0.07  # their records, and their values in cells of 8 mm
_FINE_CELLS, _COARSE_CELLS = 30_000, 4000  # of 4 mm and of 8 mm, in a whole brain
_GRAM_COPIES = 9


def least_memory_mb(n_people: int, n_voxels: int) -> float:
    """On one thread, with the matrix on disk."""
    has_fine_cells = n_voxels > 3 * _FINE_CELLS
    person_mb = _MB_PER_PERSON + 4e-6 * _FINE_CELLS * has_fine_cells
    learning_mb = _LEARNING_MB_PER_VOXEL * n_voxels + person_mb * n_people + _grams_mb(n_people)
    return _LIBRARIES_MB + max(_MAPS_MB_PER_VOXEL * n_voxels, learning_mb, _REPORT_MB)


def full_memory_mb(n_people: int, n_voxels: int) -> float:
    """With the matrix in memory, and an eighth as much to save passes over it."""
    matrix_mb = 4e-6 * n_people * n_voxels
    return least_memory_mb(n_people, n_voxels) + 1.125 * matrix_mb


def fits_in(mem_mb: int, n_people: int, n_voxels: int) -> bool:
    """Whether the whole matrix may be in memory. A `mem_mb` of 0 is no limit."""
    return not mem_mb or mem_mb >= full_memory_mb(n_people, n_voxels)


def threads_within(mem_mb: int, n_people: int, n_voxels: int, n_threads: int) -> int:
    """As many of `n_threads` as fit in the memory that is left."""
    if not mem_mb:
        return n_threads
    needed = full_memory_mb if fits_in(mem_mb, n_people, n_voxels) else least_memory_mb
    left_mb = max(mem_mb - needed(n_people, n_voxels), 0)
    thread_mb = _THREAD_MB + _THREAD_MB_PER_VOXEL * n_voxels + _grams_mb(n_people)
    return min(n_threads, 1 + int(left_mb / thread_mb))


def _grams_mb(n_people: int) -> float:
    return 4e-6 * _GRAM_COPIES * min(n_people, _COARSE_CELLS) ** 2
