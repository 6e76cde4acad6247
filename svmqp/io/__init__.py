"""Files in and out. Import what you need from the submodules: this one loads nothing."""
