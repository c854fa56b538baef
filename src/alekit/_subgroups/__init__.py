"""Rules on other features that explain how a feature's local effects vary."""
