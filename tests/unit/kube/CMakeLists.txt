weir_unit_test(kube weir_kube)
