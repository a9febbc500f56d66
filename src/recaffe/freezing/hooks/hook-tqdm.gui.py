"""Our progress bar is text, and must not bring in matplotlib through tqdm's graphical one."""

excludedimports = ["matplotlib"]
