"""Radial cases in the FeEcho4D layout: `image/`, `mask/` and `<case>_info.cfg`."""

from cardiac4d.io.feecho4d.case import check_free, is_case, mask_files, read_case, write_case

__all__ = ["check_free", "is_case", "mask_files", "read_case", "write_case"]
