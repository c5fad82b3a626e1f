import numpy as np

from omics.stats.combat import fit_combat, remove_batches


def test_harmonised_values_equal_neurocombat_s():
    """Recorded from neuroCombat 0.2.12, without covariates."""
    batch = np.repeat([0, 1, 2], [5, 8, 12])
    X = np.sin(np.arange(100.0).reshape(25, 4) ** 2) * (1 + batch[:, None]) + np.outer(batch, [1, -2, 0, 0.5])
    members = np.eye(3)[batch]
    expected = [
        [1.3525, 0.0244, -0.7254, 1.8818],
        [-0.1565, -0.4447, 1.2912, 2.8669],
        [-1.193, -2.6064, -0.8728, -0.9899],
    ]
    np.testing.assert_allclose(remove_batches(X, members, fit_combat(X, members))[[0, 5, 24]], expected, atol=2e-4)
