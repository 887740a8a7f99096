"""Images and results as MRML nodes. Everything here takes the scene as an argument and needs no Qt."""
