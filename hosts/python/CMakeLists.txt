# The compiled parts of the wheel, which pyproject.toml builds.
find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS interrupts.cpp module.cpp)
target_link_libraries(_core PRIVATE weft_api)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

install(TARGETS _core weft_ort_plugin weft weft-fetch DESTINATION weft/lib)
