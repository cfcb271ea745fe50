"""The works that a methods paragraph may cite."""

_WORKS = {
    "Beckmann and Smith, 2004": "Beckmann CF, Smith SM (2004). Probabilistic independent "
    "component analysis for functional magnetic resonance imaging. IEEE Transactions on Medical "
    "Imaging 23(2):137–152.",
    "Desikan et al., 2006": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated "
    "labeling system for subdividing the human cerebral cortex on MRI scans into gyral based "
    "regions of interest. NeuroImage 31(3):968–980.",
    "Doshi et al., 2016": "Doshi J, Erus G, Ou Y, et al. (2016). MUSE: MUlti-atlas region "
    "Segmentation utilizing Ensembles of registration algorithms and parameters, and locally "
    "optimal atlas selection. NeuroImage 127:186–195.",
    "Fonov et al., 2011": "Fonov V, Evans AC, Botteron K, et al. (2011). Unbiased average "
    "age-appropriate atlases for pediatric studies. NeuroImage 54(1):313–327.",
    "Hunyadi, 2014": "Hunyadi B (2014). Learning from structured EEG and fMRI data supporting the "
    "diagnosis of epilepsy. PhD thesis, KU Leuven, section 6.2.",
    "Janousova et al., 2011": "Janousova E, Vounou M, Wolz R, Gray K, Rueckert D, Montana G "
    "(2011). Fast brain-wide search of highly discriminative regions in medical images: an "
    "application to Alzheimer's disease.",
    "Khalidov et al., 2011": "Khalidov I, Fadili J, Lazeyras F, Van De Ville D, Unser M (2011). "
    "Activelets: wavelets for sparse representation of hemodynamic responses. Signal Processing "
    "91:2810–2821.",
    "Meinshausen and Bühlmann, 2010": "Meinshausen N, Bühlmann P (2010). Stability selection. "
    "Journal of the Royal Statistical Society, Series B 72(4):417–473.",
    "Salimi-Khorshidi et al., 2014": "Salimi-Khorshidi G, Douaud G, Beckmann CF, Glasser MF, "
    "Griffanti L, Smith SM (2014). Automatic denoising of functional MRI data: combining "
    "independent component analysis and hierarchical fusion of classifiers. NeuroImage 90:449–468.",
    "Shah and Samworth, 2013": "Shah RD, Samworth RJ (2013). Variable selection with error "
    "control: another look at stability selection. Journal of the Royal Statistical Society, "
    "Series B 75(1):55–80.",
    "Suykens and Vandewalle, 1999": "Suykens JAK, Vandewalle J (1999). Least squares support "
    "vector machine classifiers. Neural Processing Letters 9(3):293–300.",
    "Tustison et al., 2010": "Tustison NJ, Avants BB, Cook PA, et al. (2010). N4ITK: improved N3 "
    "bias correction. IEEE Transactions on Medical Imaging 29(6):1310–1320.",
    "Yushkevich et al., 2016": "Yushkevich PA, Pluta J, Wang H, Wisse LEM, Das S, Wolk D (2016). "
    "Fast automatic segmentation of hippocampal subfields and medial temporal lobe subregions in "
    "3 Tesla and 7 Tesla T2-weighted MRI. Alzheimer's & Dementia 12(7):P126–P127.",
}


class Bibliography:
    """Call it with a first author to cite a work; `works` then lists those that were cited."""

    def __init__(self) -> None:
        self._cited: set[str] = set()

    def __call__(self, *authors: str) -> str:
        keys = [next(key for key in _WORKS if key.startswith(author)) for author in authors]
        self._cited.update(keys)
        return f"({'; '.join(keys)})"

    @property
    def works(self) -> list[str]:
        return [_WORKS[key] for key in sorted(self._cited)]
