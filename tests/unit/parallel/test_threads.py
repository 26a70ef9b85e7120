import pytest

from tui_evo.parallel import threads

V1_FILE_SYSTEM = "cgroup cgroup rw,cpu,cpuacct"
V2_FILE_SYSTEM = "cgroup2 cgroup2 rw"
UNLIMITED = threads.MAX_CORES


def create_v1_files(directory, quota):
    return {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("cgroup", "root", "file_system", "files", "expected"),
    [
        ("0::/", "/", V2_FILE_SYSTEM, {"cpu.max": "150000 100000"}, 2),
        ("0::/", "/", V2_FILE_SYSTEM, {"cpu.max": "10000 100000"}, 1),
        ("0::/", "/", V2_FILE_SYSTEM, {"cpu.max": "max 100000"}, UNLIMITED),
        ("0::/a/b", "/", V2_FILE_SYSTEM, {"a/cpu.max": "3000 1000", "a/b/cpu.max": "max 1000"}, 3),
        ("0::/a/b", "/", V2_FILE_SYSTEM, {"a/cpu.max": "8000 1000", "a/b/cpu.max": "4000 1000"}, 4),
        ("0::/a", "/", V2_FILE_SYSTEM, {"other/cpu.max": "1000 1000"}, UNLIMITED),
        ("2:cpu,cpuacct:/docker/a", "/docker/a", V1_FILE_SYSTEM, create_v1_files(".", 200_000), 2),
        (
            "2:cpu,cpuacct:/a/b\n0::/",
            "/",
            V1_FILE_SYSTEM,
            create_v1_files("a", 300_000) | create_v1_files("a/b", -1),
            3,
        ),
        ("2:cpu,cpuacct:/", "/", V1_FILE_SYSTEM, create_v1_files(".", -1), UNLIMITED),
    ],
)
def test_read_cpu_quota_returns_lowest_quota_of_ancestors(
    tmp_path, cgroup, root, file_system, files, expected
):
    mount = f"30 20 0:9 {root} {tmp_path} rw shared:1 - {file_system}"
    for name, text in {**files, "cgroup": cgroup, "mountinfo": mount}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads.read_cpu_quota(tmp_path) == expected


def test_read_cpu_quota_is_unlimited_without_cgroups(tmp_path):
    assert threads.read_cpu_quota(tmp_path) == UNLIMITED


def test_count_usable_cores_is_limited_by_quota(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(threads, "read_cpu_quota", lambda: 3)
    assert threads.count_usable_cores() == 3
