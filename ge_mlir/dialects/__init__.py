"""The two dialects, and what they share: declared fields, syntax, verification and text."""
