find_package(ZLIB REQUIRED)
weir_unit_test(http weir_scalers ZLIB::ZLIB)
