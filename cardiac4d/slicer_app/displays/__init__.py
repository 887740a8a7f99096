"""Interactive displays: MRML nodes that show work in progress. No Qt."""
