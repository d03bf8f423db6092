"""Plain data that every other room shares; nothing here knows about IR."""
