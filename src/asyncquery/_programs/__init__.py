"""Programs in any language: how they are built, confined, started and kept within limits."""
