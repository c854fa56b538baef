"""Helpers that know nothing about ALE."""
