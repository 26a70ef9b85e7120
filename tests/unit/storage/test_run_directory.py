from tui_evo.storage.run_directory import acquire_numbered_directory


def test_acquire_numbered_directory_replaces_colon_in_prefix():
    directory = acquire_numbered_directory("gym:CartPole-v1")
    directory.release()
    assert directory.name == "gym-CartPole-v1-1"
