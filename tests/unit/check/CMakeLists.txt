weir_unit_test(check weir_check)
