"""Builds programs in any language, confines them, starts them and keeps them within limits."""
