# Built only by `make fuzz`. It compiles the code under test afresh, with its own instrumentation.
file(GLOB language CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/operator/formula/*.cc)
add_executable(formula_fuzzer EXCLUDE_FROM_ALL
  formula_fuzzer.cc ${language} ${PROJECT_SOURCE_DIR}/base/text.cc)
set_target_properties(formula_fuzzer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(formula_fuzzer.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(formula_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(formula_fuzzer PRIVATE
  -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(formula_fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
target_link_libraries(formula_fuzzer PRIVATE fmt::fmt tl::expected Boost::headers cctz)
