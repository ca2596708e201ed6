weir_library(convert PUBLIC weir_base PRIVATE weir_check re2)
