weir_unit_test(cli weir_cli)
