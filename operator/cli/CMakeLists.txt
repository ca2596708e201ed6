find_package(CLI11 REQUIRED)

weir_library(cli
  PUBLIC weir_api
  PRIVATE weir_check weir_controllers weir_convert weir_decision weir_formula weir_kube weir_scalers)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
get_target_property(sources weir_cli SOURCES)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
set_target_properties(weir_cli PROPERTIES SOURCES "${sources}")

add_executable(weir main.cc)
set_target_properties(weir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(weir PRIVATE weir_cli weir_controllers CLI11::CLI11)
