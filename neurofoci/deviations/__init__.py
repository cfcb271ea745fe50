"""Where one person's image differs from controls: `measuring`, learning `norms`, `assessing`."""
