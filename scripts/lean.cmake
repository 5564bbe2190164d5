# Included in llama.cpp's build by -DCMAKE_PROJECT_llama.cpp_INCLUDE=FILE.

# Half of the build is llama-common and its HTTP library, which the binding forces on in CMake's
# cache and never loads. A plain variable overrides the cache.
set(LLAMA_BUILD_COMMON OFF)

# With this in the environment ggml builds for no vector instructions at all, many times slower.
unset(ENV{SOURCE_DATE_EPOCH})
