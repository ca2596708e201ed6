weir_unit_test(scalers weir_scalers)
