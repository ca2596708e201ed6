weir_unit_test(base weir_base)
