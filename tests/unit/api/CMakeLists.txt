weir_unit_test(api weir_api)
