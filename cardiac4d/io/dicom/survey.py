"""Every header of an exam, read once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import is_zipfile

from cardiac4d.core.errors import Refusal
from cardiac4d.io.dicom.header import Files, Place, files_in, read_header
from cardiac4d.io.dicom.images import TAGS, Image, Series, images_in, series_in
from cardiac4d.io.reading import check_files


@dataclass
class Survey:
    """images: each only once, however often its file was copied.

    others: how many files of each series are not MR images that can be used, by the series and the reason.
    damaged: the series, where known, of each file that could not be read or does not place its pixels.
    locked: how many this user may not read.
    """

    images: list[Image] = field(default_factory=list)
    others: Counter[tuple[Series, str]] = field(default_factory=Counter)
    damaged: list[Series | None] = field(default_factory=list)
    locked: int = 0


def survey(source: Path | Iterable[Path]) -> Survey:
    """Zips are opened only where no image lies loose, since one beside an exam may well be of another."""
    paths = files_in(source)
    zips = [path for path in paths if path.suffix.lower() == ".zip"]
    if len(paths) == 1 and is_zipfile(paths[0]):
        zips = paths
    with Files() as files:
        found = _survey(files, [(path, None) for path in paths])
        if zips and not found.images:
            found = _survey(files, files.members(zips))
    if found.images:
        return replace(found, images=_without_false_uids(found.images))
    if found.locked:
        raise PermissionError
    if found.damaged:
        raise Refusal("The DICOM files are damaged, or have lost their positions: export the cine again.")
    if reasons := {reason for _, reason in found.others}:
        raise Refusal(
            f"There are no DICOM MR images here, only {' and '.join(sorted(reasons))}: give the original cine."
        )
    if zips:
        raise Refusal("There are no DICOM MR images in the zip archive: unpack it, and give the cine's folder or file.")
    raise Refusal("There are no DICOM MR images here: give a cine's whole folder or zip, a 4D NIfTI or a .seq.nrrd.")


def holds_mr_images(folder: Path) -> bool:
    """At any depth. It reads no further than the first."""
    with Files() as files:
        return any(_survey(files, [(path, None)]).images for path in folder.rglob("*") if path.is_file())


def _survey(files: Files, places: list[Place]) -> Survey:
    found, images = Survey(), {}
    for place in places:
        series = None
        try:
            if not (header := read_header(files, place, TAGS)):
                continue
            series = series_in(header)
            if not header.is_mr:
                if not len(header.dataset):
                    raise ValueError("cut short")
                found.others[series, "reports, screenshots without a position, or other modalities"] += 1
            elif header.dataset.SamplesPerPixel != 1 or "PALETTE" in header.dataset.PhotometricInterpretation:
                found.others[series, "colour images"] += 1
            else:
                # Some anonymisers give every file the same UID, so it cannot tell a copy by itself.
                for image in list(images_in(header, series)):
                    images[series, image.instance, image.protocol, image.grid.tobytes(), image.trigger_ms] = image
                check_files(len(images))
        except (Refusal, MemoryError):
            raise
        except PermissionError:
            found.locked += 1
        except Exception:  # damaged bytes can raise nearly any error
            if series and not (series.uid and series.number):
                series = None
            found.damaged.append(series)
            if series:
                found.others[series, "damaged, or without a position"] += 1
    found.images = list(images.values())
    return found


def _without_false_uids(images: list[Image]) -> list[Image]:
    """Some anonymisers make up new UIDs for each file or folder, so that nothing seems to belong together."""
    planes, files = defaultdict[tuple, Counter[bytes]](Counter), defaultdict(list)
    for image in images:
        planes[image.series.study][image.grid.tobytes()] += 1
        files[image.series.number].append(image.series.uid)
    # No study would hold two cines. A scout has several planes, but one image of each.
    false_study = len(planes) > 2 and all(sum(count > 1 for count in one.values()) < 2 for one in planes.values())
    false_series = {number for number, uids in files.items() if len(set(uids)) == len(uids) > 1}

    def mended(series: Series) -> Series:
        study = (*series.study[:2], "") if false_study else series.study
        return replace(series, study=study, uid="" if series.number in false_series else series.uid)

    return [replace(image, series=mended(image.series)) for image in images] if false_study or false_series else images
