"""The versions of the package and of the results folder."""

VERSION = "0.3.0"
FOLDER_FORMAT = 2
