from omics.core.kernels import kernel


def test_a_loop_compiles_where_nothing_can_be_cached():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # It has no file, so numba finds no place for it.
    assert kernel()(namespace["double"])(21) == 42
