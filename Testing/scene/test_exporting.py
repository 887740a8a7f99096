import av

from cardiac4d.core.progress import no_progress
from cardiac4d.io.feecho4d import write_case
from cardiac4d.results.read import read_results
from cardiac4d.slicer_app.displays.analysis import Analysis, hand_over, with_exports
from cardiac4d.slicer_app.jobs import echo, export


def test_an_echo_result_goes_to_the_export_job_and_is_saved_with_its_files(a_small_echo, tmp_path):
    write_case(a_small_echo.case(), tmp_path / "case")
    echo(tmp_path / "run", no_progress, source=str(tmp_path / "case"))
    analysis = Analysis.from_job(tmp_path / "run")

    hand_over(analysis, tmp_path / "job")
    export(tmp_path / "job", no_progress, exports=["stl", "video"])
    saved = with_exports(analysis, tmp_path / "job").save(tmp_path, "fetus")

    assert read_results(saved)[1].ventricles == analysis.measurements.ventricles
    assert {path.name for path in saved.glob("stl/*")} == {"lv_ed.stl", "lv_es.stl", "myo_ed.stl", "myo_es.stl"}
    with av.open(str(saved / "beat.mp4")) as video:
        assert video.streams.video[0].frames >= analysis.heart.frames
