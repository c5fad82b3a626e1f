import pytest

from omics import InputError
from omics.simulation import simulate_cohort
from omics.subtyping.features import with_layers


def test_a_chosen_layer_need_be_in_only_one_cohort():
    cohorts = [simulate_cohort(20, features={"mrna": 20}), simulate_cohort(20, features={"mrna": 20, "mirna": 20})]
    assert [[*one.layers] for one in with_layers(cohorts, ["miRNA"])] == [[], ["mirna"]]
    with pytest.raises(InputError, match=r"no layer 'protein'\. It has: mrna"):
        with_layers(cohorts, ["mirna", "protein"])
