"""What the compiler and the runtime both need to know about IR. Nothing here changes it."""
