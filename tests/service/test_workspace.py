from tensorkiln.worker.workspace import workspace


def test_a_dead_worker_s_folder_is_cleared_by_the_next_to_start_or_stop(tmp_path):
    (tmp_path / "worker-earlier" / "job").mkdir(parents=True)
    with workspace(tmp_path) as first:
        with workspace(tmp_path) as second:
            assert set(tmp_path.iterdir()) == {first, second}
            (tmp_path / "worker-meanwhile" / "job").mkdir(parents=True)
        assert list(tmp_path.iterdir()) == [first]
    assert not list(tmp_path.iterdir())
