"""A cine as each vendor and archive writes it. Every form starts from classic data sets, by slice and then by phase."""

import copy
import random
import zipfile
from functools import partial
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.fileset import FileSet

from cardiac4d.io.cine import read_cine
from cardiac4d.io.dicom import write_dicom


@pytest.fixture(scope="session")
def a_folder(a_cine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    write_dicom(a_cine, folder)
    return folder


@pytest.fixture
def stack(a_folder):
    """The cine's datasets, by slice and then by phase."""
    return loops_in(a_folder)


@pytest.fixture
def read(tmp_path):
    """Saves loops of datasets, and reads them."""
    return lambda loops, series=None: read_cine(classic(loops, tmp_path), series)


@pytest.fixture(scope="session")
def make():
    """The makers below, for the tests that compose their own."""
    makers = changed, series, classic, enhanced, compressed, loops_in, zipped, whole_exam
    return SimpleNamespace(forms=FORMS, **{maker.__name__: maker for maker in makers})


def loops_in(folder):
    """Of a folder that write_dicom filled."""
    names = sorted({path.name.partition("_")[0] for path in folder.iterdir()})
    return [[pydicom.dcmread(path) for path in sorted(folder.glob(f"{name}_*"))] for name in names]


def changed(loop, brighter=0, **elements):
    loop = copy.deepcopy(loop)
    for dataset in loop:
        dataset.update({"SOPInstanceUID": uid.generate_uid(), **elements})
        if brighter:
            dataset.PixelData = (np.frombuffer(dataset.PixelData, "<i2") + brighter).tobytes()
    return loop


def series(number):
    return {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.{number}"}


def classic(loops, folder, **options):
    """Under shuffled names with no extension, in folders with accents, other scripts and spaces."""
    datasets = [dataset for loop in loops for dataset in loop]
    random.Random(0).shuffle(datasets)
    for number, dataset in enumerate(datasets):
        inner = folder / "Müller 心臓" / f"é {number % 3}"
        inner.mkdir(parents=True, exist_ok=True)
        pydicom.dcmwrite(inner / f"IM{number}", dataset, **options or {"enforce_file_format": True})
    return folder


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return [dataset]


def enhanced(images, shared_plane=False, timed=True, **elements):
    """One Enhanced MR instance of these classic images, with nothing of their place or time left at its top level."""
    dataset = copy.deepcopy(images[0])
    for keyword in """ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness TriggerTime
            ScanningSequence CardiacNumberOfImages NominalInterval NominalCardiacTriggerDelayTime""".split():  # noqa: SIM905
        dataset.pop(keyword, None)
    dataset.update({"SOPClassUID": uid.EnhancedMRImageStorage, "SOPInstanceUID": uid.generate_uid(), **elements})
    dataset.NumberOfFrames = len(images)
    dataset.PixelData = b"".join(image.PixelData for image in images)
    dataset.SharedFunctionalGroupsSequence = item(MRModifierSequence=item(InversionRecovery="NO"))
    dataset.PerFrameFunctionalGroupsSequence = [Dataset() for _ in images]
    for image, frame in zip(images, dataset.PerFrameFunctionalGroupsSequence, strict=True):
        plane = dataset.SharedFunctionalGroupsSequence[0] if shared_plane else frame
        plane.PlaneOrientationSequence = item(ImageOrientationPatient=image.ImageOrientationPatient)
        plane.PixelMeasuresSequence = item(PixelSpacing=image.PixelSpacing, SliceThickness=8)
        frame.PlanePositionSequence = item(ImagePositionPatient=image.ImagePositionPatient)
        frame.MRImageFrameTypeSequence = item(FrameType=image.ImageType)
        frame.FrameContentSequence = item(TemporalPositionIndex=1 + round(image.TriggerTime))
        if timed:
            frame.CardiacSynchronizationSequence = item(NominalCardiacTriggerDelayTime=float(image.TriggerTime))
    return dataset


def compressed(dataset, syntax, scratch):
    if syntax in (uid.RLELossless, uid.JPEGLSLossless):
        dataset.compress(syntax, generate_instance_uid=False)
        return dataset
    writer, frames = sitk.ImageFileWriter(), []
    writer.SetImageIO("GDCMImageIO")
    writer.SetFileName(str(scratch / "image.dcm"))
    writer.UseCompressionOn()
    writer.SetCompressor("JPEG2000" if syntax == uid.JPEG2000Lossless else "JPEG")
    for image in dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns):
        writer.Execute(sitk.GetImageFromArray(image))
        written = pydicom.dcmread(scratch / "image.dcm")
        assert written.file_meta.TransferSyntaxUID == syntax
        frames += generate_frames(written.PixelData, number_of_frames=1)
    (scratch / "image.dcm").unlink()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.add_new("PixelData", "OB", encapsulate(frames, fragments_per_frame=2))
    return dataset


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            archive.write(file, file.relative_to(folder))
            archive.writestr(f"__MACOSX/{file.parent.name}/._{file.name}", b"\0\5\x16\7" + bytes(200))
    return path


def whole_exam(stack):
    """As a Siemens scanner writes it: the stack is series 10 on, one a slice, among the other scans of an exam."""
    cine = {
        "ImageType": ["ORIGINAL", "PRIMARY", "M", "RETRO", "NORM", "DIS2D"],
        "SequenceName": "*tfi2d1_12",
        "SeriesDescription": "cine",
        "FlipAngle": 60,
    }
    stack = [changed(loop, **cine, **series(10 + index)) for index, loop in enumerate(stack)]
    middle, some = stack[len(stack) // 2], stack[1:4]
    across, down = np.reshape(middle[0].ImageOrientationPatient, (2, 3))
    still = {"CardiacNumberOfImages": 1, "ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"]}

    def long_axis(direction):
        return {"ImageOrientationPatient": np.round([*direction, *np.cross(across, down)], 7).tolist()}

    def beat_by_beat(loop, **elements):
        return [
            changed(
                [image], 9, **still, **elements, TriggerTime=300 + 2.5 * (n % 2), AcquisitionTime=f"1030{2 * n:02}"
            )[0]
            for n, image in enumerate(loop)
        ]

    axial = {"ImageOrientationPatient": [1, 0, 0, 0, 1, 0], **still}
    phase = {"ImageType": ["DERIVED", "PRIMARY", "P", "RETRO", "DIS2D"], "SequenceName": "*fl2d1_v150in"}
    return [
        *stack,
        *(changed(middle[:1], **series(1), **axial, ImagePositionPatient=[0, 0, 9 * z]) for z in range(9)),
        changed(middle, 9, **series(2), **long_axis(across)),
        changed(middle, 9, **series(3), **long_axis(down)),
        changed(middle, 9, **series(40), **long_axis(across), SequenceName="*fl2d1r4", FlipAngle=20),
        changed(middle, 9, **series(41), **long_axis(across), **phase),
        *(beat_by_beat(loop, **series(50), SequenceName="*tfl2d1_70") for loop in some),
        *(changed(loop, 9, **series(60), ScanningSequence=["GR", "IR"]) for loop in some),
        *(changed(loop[-1:], 9, **series(70), **still, ScanningSequence=["GR", "IR"]) for loop in stack),
        changed(middle[:1], **series(99), SOPClassUID=uid.EnhancedSRStorage),
    ]


def _flat(loops):
    return [image for loop in loops for image in loop]


def _series_a_slice(stack, folder):
    return classic([changed(loop, **series(300 - i), SliceThickness=8) for i, loop in enumerate(stack)], folder)


def _shuffled_numbers(stack, folder):
    images = _flat(stack)
    numbers = random.Random(1).sample(range(len(images)), len(images))
    return classic([changed([image], InstanceNumber=n) for image, n in zip(images, numbers, strict=True)], folder)


def _heart_rates(stack, folder):
    for index, loop in enumerate(stack):
        for image in loop:
            image.TriggerTime = round(image.TriggerTime * (1, 0.8, 1, 1.3)[index % 4], 2)
    return classic(stack, folder)


def _scanned_twice(stack, folder):
    first = changed(stack[2], 50, **series(900), AcquisitionTime="000100")
    return classic([first, *(changed(loop, AcquisitionTime="235900") for loop in stack)], folder)


def _new_uids_for_each_file(stack, folder):
    new = uid.generate_uid
    return classic(
        [changed([image], StudyInstanceUID=new(), SeriesInstanceUID=new()) for image in _flat(stack)], folder
    )


def _philips_enhanced(stack, folder, syntax=None):
    """One file, phase by phase, its sequences of undefined length, with a second position in a private group."""
    dataset = enhanced(_flat(zip(*stack, strict=True)))
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        frame.private_block(0x2005, "Philips MR Imaging DD 005", create=True).add_new(
            0x0F, "SQ", item(ImagePositionPatient=[0, 0, 0])
        )
    dataset["PerFrameFunctionalGroupsSequence"].is_undefined_length = True
    (compressed(dataset, syntax, folder) if syntax else dataset).save_as(folder / "IM_0001", enforce_file_format=True)
    return folder / "IM_0001"


def _siemens_enhanced(stack, folder):
    return classic([[enhanced(loop, shared_plane=True, **series(5001 + i))] for i, loop in enumerate(stack)], folder)


def _compressed(stack, folder, syntax):
    return classic([[compressed(image, syntax, folder) for image in loop] for loop in stack], folder)


def _encoded(stack, folder, syntax):
    for image in _flat(stack):
        if syntax == uid.ExplicitVRBigEndian:
            image.PixelData = np.frombuffer(image.PixelData, "<i2").astype(">i2").tobytes()
        image.file_meta.TransferSyntaxUID = syntax
    return classic(stack, folder)


def _no_preamble(stack, folder, meta):
    for image in _flat(stack):
        image.preamble = None
        if not meta:
            del image.file_meta
    return classic(stack, folder, implicit_vr=not meta, little_endian=True)


def _dicomdir(stack, folder):
    files = FileSet()
    for loop in stack:
        for image in changed(loop, PatientID="1", StudyDate="20200101", StudyTime="1000", StudyID="1"):
            files.add(image)
    files.write(folder)
    return folder / "DICOMDIR"


FORMS = {
    "whole exam": lambda stack, folder: classic(whole_exam(stack), folder),
    "one series a slice": _series_a_slice,
    "shuffled numbers": _shuffled_numbers,
    "different heart rates": _heart_rates,
    "a slice scanned twice": _scanned_twice,
    "copied twice": lambda stack, folder: classic(stack + stack, folder),
    "new UIDs for each file": _new_uids_for_each_file,
    "Enhanced, one file": _philips_enhanced,
    "Enhanced, one file a slice": _siemens_enhanced,
    "Enhanced, JPEG lossless": partial(_philips_enhanced, syntax=uid.JPEGLosslessSV1),
    "Enhanced, RLE": partial(_philips_enhanced, syntax=uid.RLELossless),
    "JPEG lossless": partial(_compressed, syntax=uid.JPEGLosslessSV1),
    "JPEG-LS": partial(_compressed, syntax=uid.JPEGLSLossless),
    "JPEG 2000": partial(_compressed, syntax=uid.JPEG2000Lossless),
    "RLE": partial(_compressed, syntax=uid.RLELossless),
    "implicit VR": partial(_encoded, syntax=uid.ImplicitVRLittleEndian),
    "big endian": partial(_encoded, syntax=uid.ExplicitVRBigEndian),
    "deflated": partial(_encoded, syntax=uid.DeflatedExplicitVRLittleEndian),
    "no preamble": partial(_no_preamble, meta=True),
    "no preamble or meta information": partial(_no_preamble, meta=False),
    "DICOMDIR": _dicomdir,
    "zip": lambda stack, folder: zipped(classic(stack, folder / "loose"), folder / "Exam é.ZIP"),
    "zip of Enhanced": lambda stack, folder: zipped(_siemens_enhanced(stack, folder / "loose"), folder / "exam.zip"),
}


@pytest.fixture(params=FORMS)
def form(request):
    """Writes a stack into a folder, and returns the path that a user would give."""
    return FORMS[request.param]
