# Objects, not an archive, so that the linker prefers the definitions in stand_ins.cc.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL
  base_targets.cc operator_targets.cc scalers_targets.cc stand_ins.cc)
target_compile_options(fuzz_targets PUBLIC -O0)
target_link_libraries(fuzz_targets PUBLIC
  weir_check weir_convert weir_executions weir_kube weir_scalers weir_steering cctz re2)

add_executable(fuzz_replay replay.cc)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)
add_test(NAME fuzz_seeds COMMAND fuzz_replay ${CMAKE_CURRENT_SOURCE_DIR}/seeds)
set_tests_properties(fuzz_seeds PROPERTIES TIMEOUT 300)
add_dependencies(unit_tests fuzz_replay)

# For the preset `fuzz`.
add_executable(fuzzers EXCLUDE_FROM_ALL libfuzzer.cc)
target_link_libraries(fuzzers PRIVATE fuzz_targets)
target_link_options(fuzzers PRIVATE -fsanitize=fuzzer)
