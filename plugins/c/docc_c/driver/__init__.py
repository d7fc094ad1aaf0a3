"""The program that stands in for cc. It runs for every file of a build, so it starts light."""
