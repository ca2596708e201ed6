weir_unit_test(placement weir_placement yaml-cpp)
