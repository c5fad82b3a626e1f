from wrappers import doctor


def test_another_owner_of_the_name_omics_is_named(tmp_path, monkeypatch):
    record = tmp_path / "aws_healthomics_tools-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: aws-healthomics-tools\nVersion: 1.0\n")
    (record / "top_level.txt").write_text("omics\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(doctor, "_TOOLS", {})
    found = {one.name: one for one in doctor.examine()}
    assert (found["omics"].version, found["[classify]"].version) == (None, "installed")
    assert "aws-healthomics-tools" in found["omics"].remedy
