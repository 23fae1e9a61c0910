"""feature-engine."""
