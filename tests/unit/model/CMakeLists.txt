weir_unit_test(model weir_model)
