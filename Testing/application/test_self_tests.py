def test_sample_data_has_the_phantoms_and_reload_and_test_measures_them(run_in_slicer, tmp_path):
    failures = run_in_slicer("self_tests.py", tmp_path)
    assert len(failures) == 4
    assert not any(failures.values()), "\n".join(filter(None, failures.values()))
