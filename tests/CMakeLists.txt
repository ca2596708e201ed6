find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_custom_target(unit_tests)
add_custom_target(test_tools)

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# Each file in tools/ is a small program through which the end-to-end tests drive one library.
# weir_test_tool(kube_probe weir_kube) leaves it beside the weir binary.
function(weir_test_tool name)
  add_executable(${name} tools/${name}.cc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(test_tools ${name})
endfunction()

weir_test_tool(trigger_probe weir_scalers)
weir_test_tool(kube_probe weir_kube)
weir_test_tool(fit_probe weir_placement)

add_subdirectory(bench)
add_subdirectory(fuzz)
