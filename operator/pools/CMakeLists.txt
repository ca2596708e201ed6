weir_library(pools PUBLIC weir_api weir_placement)
