function(weft_fuzzer name library)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ${library})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

weft_fuzzer(onnx weft_core)
weft_fuzzer(npy weft_cli)
weft_fuzzer(compiler weft_core mutate_protobuf.cpp)
