weir_unit_test(pools weir_pools)
