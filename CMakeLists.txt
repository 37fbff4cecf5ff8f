cmake_minimum_required(VERSION 3.20)
project(dimfold LANGUAGES CXX)

option(DIMFOLD_WERROR "Treat compiler warnings as errors" OFF)
set(DIMFOLD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# The hot loops are all in the kernels, which ask for -O3 themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")

add_compile_options(-Wall -Wextra -fno-math-errno -ffp-contract=off)
if(DIMFOLD_WERROR)
  add_compile_options(-Werror)
endif()
if(DIMFOLD_SANITIZE)
  add_compile_options(-fsanitize=${DIMFOLD_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${DIMFOLD_SANITIZE})
endif()
include_directories(cpp)

find_package(Threads REQUIRED)
find_package(Eigen3 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/runtime/*.cpp cpp/linalg/*.cpp cpp/methods/*.cpp)
add_library(dimfold STATIC ${core_sources} cpp/kernels/dispatch.cpp)
target_link_libraries(dimfold PUBLIC Eigen3::Eigen Threads::Threads)
target_compile_definitions(dimfold PUBLIC EIGEN_MAX_ALIGN_BYTES=64 EIGEN_MAX_STATIC_ALIGN_BYTES=16
                                          EIGEN_DONT_PARALLELIZE)
target_precompile_headers(dimfold PRIVATE <Eigen/Core> <vector> <functional>)

# The kernels are compiled once per instruction set, each copy in a namespace of its own.
file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/kernels/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "dispatch\\.cpp$")
function(add_kernels isa name)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE DIMFOLD_ISA=${isa} DIMFOLD_ISA_NAME="${name}")
  target_compile_options(kernels_${isa} PRIVATE -O3 -ffp-contract=fast ${ARGN})
  target_sources(dimfold PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()
# GCC interleaves the sampler's long chains only if it schedules before it allocates registers.
set_source_files_properties(cpp/kernels/sampler.cpp PROPERTIES COMPILE_OPTIONS
  "-ffp-contract=off;$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(baseline baseline)
  add_kernels(avx2 avx2 -mavx2 -mfma -mf16c)
  add_kernels(avx512 avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512vnni -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(baseline neon)
else()
  add_kernels(baseline baseline)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE dimfold)
  target_precompile_headers(_core PRIVATE <pybind11/numpy.h> <pybind11/stl.h> <Eigen/Core>)
  target_compile_options(_core PRIVATE -O1)  # glue: build time matters more than its speed
  target_compile_definitions(_core PRIVATE DIMFOLD_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core DESTINATION dimfold)
endif()

# A strict build compiles the native check too, so that it keeps up with the core.
add_executable(check tests/native/check.cpp)
set_target_properties(check PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${DIMFOLD_WERROR}>>)
target_link_libraries(check PRIVATE dimfold)
