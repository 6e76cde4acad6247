"""Config files and their keys. Import what you need from the submodules: this one loads nothing."""
