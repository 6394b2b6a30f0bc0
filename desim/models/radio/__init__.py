"""Channels, fading, interference and access schemes."""
