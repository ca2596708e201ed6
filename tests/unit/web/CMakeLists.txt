weir_unit_test(web weir_scalers cctz)
