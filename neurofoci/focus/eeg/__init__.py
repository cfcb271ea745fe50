"""The response to spikes whose times are known from simultaneous EEG."""
