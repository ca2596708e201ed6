weir_unit_test(formula weir_formula)
