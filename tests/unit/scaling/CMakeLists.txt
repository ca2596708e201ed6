weir_unit_test(scaling weir_scaling)
