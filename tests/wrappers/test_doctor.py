from wrappers import doctor


def test_doctor(cli, varscan):
    result = cli("doctor", "--launcher", "pyclone=env PATH=/nowhere", "--launcher", "sequenza=no-such-launcher")
    lines = {line.split()[0]: line.split()[1] for line in result.out.splitlines() if line[:1].isalpha()}
    assert (result.code, lines["varscan"][:2], lines["pyclone"]) == (0, "2.", "not")
    assert "Python 2.7" in result.out
    assert cli("doctor", "--launcher", "bwa=x").code == 2


def test_doctor_misses_an_extra_if_any_of_its_packages_is_missing(monkeypatch):
    def version(package):
        if package == "xgboost-cpu":
            raise doctor.PackageNotFoundError(package)

    monkeypatch.setattr(doctor, "version", version)
    monkeypatch.setattr(doctor, "_TOOLS", {})
    assert [finding.name for finding in doctor.examine() if not finding.version] == ["[classify]", "[radiomics]"]
