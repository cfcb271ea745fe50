"""What each measure of a component means, for the reader of a participant's page."""

from neurofoci.focus.features import FEATURES

TITLES = FEATURES | {"peak_hz": "strongest frequency", "artefact_score": "artefact score"}
TITLES |= {"task_correlation": "correlation with the task", "peak_half_mm3": "volume in mm³"}
MEANINGS = {
    "peak_value": "The highest z value in the map.",
    "n_clusters": "Separate patches above z = 5, of at least 0.24 mL. A focus usually has one.",
    "asymmetry": "The difference between the sums of z in the two hemispheres. High is one-sided.",
    "laterality": "0 if the map is the same on both sides, and 1 if it is all on one side.",
    "grey_fraction": "How much of the map lies in grey matter. It is high for brain activity.",
    "fluid_fraction": "How much lies in cerebrospinal fluid. It is high for vessels and pulsation.",
    "white_fraction": "How much lies in white matter. It is low for brain activity.",
    "sure_fluid_fraction": "How much lies in fluid that no error of registration can explain.",
    "healthy_odds": "Above 0, healthy brains give candidates at this place more often than at "
    "most. It is high in the hand area and at the occipital pole.",
    "mirror_ratio": "The highest z at the same place on the other side, divided by the peak.",
    "task_correlation": "How well the task in events.tsv predicts the time course. 0 if that is "
    "not significant, or no task is known.",
    "peak_half_mm3": "The volume around the peak in which the signal change is at least half of "
    "the peak's.",
    "edge_fraction": "How much lies within 6 mm of the brain's edge. It is high for head motion.",
    "focality": "How much lies within 30 mm of the peak. It is near 100% for a focus.",
    "rival": "The highest value over 30 mm from the peak, divided by the peak. Low for a focus.",
    "rival_value": "The highest z over 30 mm from the peak. It is high for a network.",
    "mirror_value": "The highest z at the same place on the other side. It is high for a network.",
    "dipole": "The deepest negative value near the peak, divided by the peak. High for motion.",
    "core_ml": "The size of the map's main patch, in mL.",
    "flatness": "1 for a round patch. It is high for a sheet, such as an artefact of one slice.",
    "elongation": "1 for a round patch. It is high for a long, thin one, such as a vessel.",
    "amplitude": "The size of the signal at the peak, relative to a typical voxel's fluctuation.",
    "wide_amplitude": "The mean amplitude around the peak. It is low for a weak or tiny source.",
    "extent_ml": "The volume in which the signal has at least half its peak amplitude, in mL.",
    "mirror_correlation": "How well the same place on the other side follows the time course. "
    "It is high for a network.",
    "distant_correlation": "How well the best voxel over 30 mm from the peak follows the time "
    "course. It is high for a network.",
    "motion_correlation": "How well head motion predicts the time course. 0 if motion is unknown.",
    "activelet_gini": "Near 1 if a few brief BOLD responses make up the time course.",
    "sine_gini": "Near 1 if a few frequencies between 0.01 and 0.1 Hz make up the time course.",
    "spike_odds": "Above 0, the time course looks more like responses to spikes than not.",
    "jolt_odds": "Above 0, its events look more like responses to spikes than like sudden jumps.",
    "skewness": "Near 0 for noise. It is high if the time course has a few large events.",
    "polarity": "1 if the events raise the signal, and −1 if they lower it.",
    "event_z": "How clearly brief events stand out from the noise, as a z value. Under 2 is weak.",
    "response_z": "The same z value, reduced where the events lack the shape of a BOLD response.",
    "recurrence": "The third largest event, in standard deviations. One or two large events may "
    "be a deep breath or a swallow.",
    "abruptness": "Above 0, the largest changes are too sudden to be BOLD responses.",
    "noise_rhythm": "Above 0, the time course resembles those that people have labelled as noise.",
    "periodicity": "How regularly the time course repeats every 15 to 110 s. High for task blocks.",
    "peak_hz": "The frequency with the most power, in Hz. Brain activity is mostly under 0.1 Hz.",
    "fast_fraction": "The share of the power above 0.12 Hz. It is low for brain activity.",
    "too_fast_fraction": "The share of the power above 0.17 Hz. High for heartbeat and breathing.",
    "local_evidence": "How strongly the signal at the peak departs from the usual background, as "
    "a log likelihood ratio. It is high for a focus.",
    "local_evidence_rate": "The same evidence, scaled to a run of 400 s.",
    "local_excess": "Above 0, the peak is more active than most of the brain (a log ratio).",
    "local_prominence": "Above 0, the peak is more active than the tissue around it (a log ratio).",
    "local_match": "The correlation of the time course with the signal at the peak.",
    "local_size_mm": "The width of the patch that best explains the signal at the peak, in mm.",
    "local_skewness": "High if the signal at the peak has a few large events.",
    "local_recurrence": "The third largest event at the peak, in standard deviations.",
    "local_purity": "Near 1 if little of the signal at the peak is shared with other places.",
    "artefact_score": "The artefact filter's score. A high one rejects a component only together "
    "with clear signs, which the reason names.",
}
SHARES = (
    *("grey_fraction", "white_fraction", "fluid_fraction", "sure_fluid_fraction", "edge_fraction"),
    *("focality", "fast_fraction", "too_fast_fraction"),
)
